from linkprob.data.readers.detection import read_grid
from linkprob.data.readers.tables.inference import infer_schema


def test_a_link_schema_names_each_role(write):
    schema = infer_schema(read_grid(write("year,item,order,qty\n2020,a,1,1\n2020,b,1,2\n")), "completion")
    assert (schema.layout, schema.link_columns, schema.member_columns) == ("long", (2,), (1,))
    assert (
        str(schema) == "a row for each member: links by order, members from item; quantities from qty; times from year"
    )


def test_a_network_schema_names_each_role(write):
    schema = infer_schema(read_grid(write("user,item,rating\n1,1,5\n1,2,3\n")), "prediction")
    assert str(schema) == "an edge list from column user to column item; two kinds of node; weights from rating"
