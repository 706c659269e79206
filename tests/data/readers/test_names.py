LOOK_ALIKES = "Zoë A,O'Neil\nZoe\u0308 A,bo\nZoë\u00a0A,O\u2019Neil\nZoe A,bo\n"
CASE_VARIANTS = "Kelp,reef\nkelp,tide,reef\n"


def test_look_alike_spellings_are_one_entity(read_links):
    links = read_links(LOOK_ALIKES)
    assert list(links) == [("Zoë A", "O'Neil"), ("Zoë A", "bo"), ("Zoë A", "O'Neil"), ("Zoe A", "bo")]
    assert "merged 3 spellings" in str(links.notes)


def test_look_alike_spellings_are_one_node(read_network):
    assert len(read_network(LOOK_ALIKES).edges) == 3


def test_case_variants_stay_apart_and_are_counted(read_links):
    links = read_links(CASE_VARIANTS)
    assert links.entities == ["Kelp", "reef", "kelp", "tide"]
    assert any("kept 1 names" in note and "ignore_case=True" in note for note in links.notes)


def test_ignore_case_keeps_the_first_spelling(read_links, read_network):
    assert read_links(CASE_VARIANTS, ignore_case=True).entities == ["Kelp", "reef", "tide"]
    assert read_network("Al,bo\nal,cy\n", ignore_case=True).nodes == ["Al", "bo", "cy"]
