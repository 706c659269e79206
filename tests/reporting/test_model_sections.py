import networkx as nx
import pandas as pd
from scripted_models import ConstantCompleter

import linkprob as lp
from linkprob.core.section import Section
from linkprob.reporting.model_sections import build_data_section, build_model_sections, find_latent_model


class ReportingCompleter(ConstantCompleter):
    def _fit(self, links, progress):
        self.set_fit_metadata(link_count=len(links))

    def build_sections(self):
        return [Section("Custom")]


def test_a_model_adds_its_details_and_its_own_sections(links):
    details, custom = build_model_sections(ReportingCompleter().fit(links), links, "mine")
    assert details.lines == ["The fit: link count 150."]
    assert custom.title == "Custom"


def test_a_latent_space_adds_its_pictures(network):
    model = lp.create("lpcm", max_clusters=2, starts=1, max_steps=50).fit(network)
    sections = build_model_sections(model, network, "lpcm")
    assert [name for section in sections for name in section.pictures] == ["latent_map", "bic", "goodness_of_fit"]


def test_a_latent_space_is_found_inside_another_model():
    assert type(find_latent_model(lp.create("lpcm_svm"))) is type(lp.create("lpcm"))
    assert find_latent_model(lp.create("jaccard")) is None


def test_a_link_set_is_described_with_its_notes_and_an_example():
    assert build_data_section(lp.LinkSet([["a"], ["a", "b", "b"]], times=[1, 2]), "name").lines == [
        "2 links over 2 entities, with times.",
        "A link has 1.5 members on average, and 2 at most.",
        "Notes: dropped 1 members repeated within a link.",
        "Link 2: a; b",
    ]


def test_a_network_is_described_with_an_example():
    section = build_data_section(lp.Network([("a", "b")], directed=True), "name")
    assert section.lines == ["2 nodes, 1 edges, directed.", "An edge: a → b"]


def test_the_terms_are_listed_with_their_notes(network):
    covariates = pd.DataFrame({"office": [1, 2, 3] * 10}, network.nodes)
    network = lp.Network(network.edges, network.nodes, covariates=covariates)
    model = lp.create("lpcm", dim=2, degree_effects=False, clusters=2, starts=1, max_steps=20).fit(network)
    (section,) = (section for section in build_model_sections(model, network, "") if "Coefficients" in section.title)
    assert section.lines[0] == "Terms: same:office."
    assert "office" in section.lines[1]
    assert section.lines[-1].startswith("The intercept has no interval")
    assert section.terminal_row_count == 2


def test_collapsed_groups_are_reported_as_such():
    network = lp.Network.from_networkx(nx.complete_graph(12))
    model = lp.create("lpcm", dim=2, degree_effects=False, clusters=3, starts=1).fit(network)
    text = " ".join(line for section in build_model_sections(model, network, "") for line in section.lines)
    assert "The 3 groups collapsed to one" in text
    assert "converged" not in text


def test_a_model_prints_on_one_line(links):
    assert repr(lp.create("cgraph").fit(links)) == "CGraph(half_life=None, type_weights=None, seed=0)"


def test_the_example_link_has_its_record_id():
    links = lp.LinkSet(pd.Series([["a"], ["a", "b"]], pd.Index([5, 6], name="paper")))
    assert build_data_section(links, "name").lines[-1] == "paper 6: a; b"
