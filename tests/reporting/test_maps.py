import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

import linkprob as lp
from linkprob.reporting.interactive_map import build_interactive_map
from linkprob.reporting.map_layout import project_to_plane
from linkprob.reporting.maps import latent_map
from linkprob.reporting.plot_style import render_png

NAMES = ["東京", r"$\invalid$", "<b>bold</b>", "a\x1b[2J", *(f"node {index}" for index in range(12))]
COVARIATES = pd.DataFrame({"office": ["_east", r"$\west$", None, "_east"] * 4, "age": np.arange(16) + 20.5}, NAMES)


@pytest.fixture(scope="module")
def model():
    network = lp.Network(
        [(name, NAMES[index - step]) for index, name in enumerate(NAMES) for step in (1, 2)],
        NAMES,
        covariates=COVARIATES,
    )
    return lp.create("lpcm", dim=3, covariates=[], clusters=2, starts=1, max_steps=50).fit(network)


def test_names_in_any_script_are_drawn_without_a_warning(model):
    figure = latent_map(model, color="office", labels=NAMES[:2])
    assert {"東京", r"$\invalid$"} == {text.get_text() for text in figure.axes[0].texts}
    with warnings.catch_warnings(action="error"):
        assert render_png(figure).startswith(b"\x89PNG")


def test_rendering_in_threads_leaves_the_warning_filters_alone(model):
    figures = [latent_map(model) for _ in range(4)]
    expected = render_png(latent_map(model))
    filters = list(warnings.filters)
    filters_while_drawing = []
    for figure in figures:
        figure.canvas.mpl_connect("draw_event", lambda event: filters_while_drawing.append(list(warnings.filters)))
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(render_png, figures)) == [expected] * 4
    assert filters_while_drawing == [filters] * 4
    assert warnings.filters == filters


def test_labels_do_not_overlap(model):
    figure = latent_map(model)
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) > len(NAMES) / 2
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_the_interactive_map_escapes_names(model):
    hover_texts = [text for trace in build_interactive_map(model)["data"][1:] for text in trace["text"]]
    assert len(hover_texts) == len(NAMES)
    assert any(text.startswith("&lt;b&gt;bold") for text in hover_texts)


def test_the_projection_equals_that_of_pca():
    positions = np.random.default_rng(0).normal(size=(30, 4))
    np.testing.assert_allclose(pdist(project_to_plane(positions)), pdist(PCA(2).fit_transform(positions)))


def test_similar_positions_have_similar_projections():
    """The two leading variances are equal, so the principal axes themselves are arbitrary."""
    rng = np.random.default_rng(0)
    positions = np.linalg.qr(rng.normal(size=(200, 4)))[0] * [30, 30, 5, 5]
    for _ in range(5):
        points = project_to_plane(positions + rng.normal(0, 0.02, positions.shape))
        np.testing.assert_allclose(points, project_to_plane(positions), atol=0.15)


def test_a_projected_map_says_so(model):
    assert "projected from 3 dimensions" in latent_map(model).axes[0].get_title()
    assert "3 dimensions" in build_interactive_map(model)["layout"]["title"]["text"]


def test_colors_and_sizes_follow_the_attributes(model):
    panel = latent_map(model, color="office", size="age").axes[0]
    markers = panel.collections[-1]  # drawn from the largest down
    np.testing.assert_allclose(markers.get_offsets()[::-1], project_to_plane(model.positions.double().numpy()))
    color_codes = pd.Series(map(tuple, markers.get_facecolors()[::-1])).factorize()[0]
    assert color_codes.tolist() == [0, 1, 2, 0] * 4
    legend_texts = [text.get_text() for text in panel.get_legend().get_texts()]
    assert legend_texts[:4] == ["office:", r"$\west$ (4)", "_east (8)", "missing (4)"]


@pytest.mark.parametrize("color", ["age", "sd", COVARIATES["age"].iloc[::-2], np.arange(16)])
def test_a_quantity_has_a_color_bar(model, color):
    assert len(latent_map(model, color=color).axes[0].child_axes) == 1


def test_the_frame_contains_every_circle(model):
    panel = latent_map(model, uncertainty=True).axes[0]
    (circles,) = (collection for collection in panel.collections if isinstance(collection, EllipseCollection))
    radii = model.position_sd.numpy()[:, None]
    corners = np.concatenate([circles.get_offsets() - radii, circles.get_offsets() + radii])
    assert panel.viewLim.count_contains(corners) == len(corners)
    assert len(latent_map(model, uncertainty=False).axes[0].collections) == len(panel.collections) - 1


@pytest.mark.parametrize(("labels", "expected_count"), [(False, 0), (2, 2), (NAMES, 16), ({"node 3": "x"}, 1)])
def test_labels_are_selected(model, labels, expected_count):
    assert len(latent_map(model, labels=labels).axes[0].texts) == expected_count


@pytest.mark.parametrize(("name", "signature"), [("map.pdf", b"%PDF"), ("map.SVG", b"<svg")])
def test_a_map_in_given_axes_is_saved(model, name, signature, tmp_path):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert latent_map(model, ax=right, path=tmp_path / name) is figure
    assert right.has_data()
    assert not left.has_data()
    assert signature in (tmp_path / name).read_bytes()[:400]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color": "ofice"}, "not a node attribute.*office"),
        ({"color": [1, 2]}, r"shape \[16\]"),
        ({"color": {"nobody": 1}}, "indexed by distinct node names"),
        ({"size": "office"}, "must be numeric"),
        ({"labels": ["nobody"]}, "nobody"),
        ({"path": "map.doc"}, "must end in"),
    ],
)
def test_bad_options_are_refused(model, options, message):
    with pytest.raises(lp.LinkprobError, match=message):
        latent_map(model, **options)


def test_a_model_without_a_latent_space_is_refused(network):
    with pytest.raises(lp.LinkprobError, match="must have a latent space"):
        latent_map(lp.create("jaccard").fit(network))
