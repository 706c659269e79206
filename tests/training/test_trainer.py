import pytest
import torch
from torch import nn

import linkprob as lp
from linkprob.data import simulate
from linkprob.serialization import checkpoint
from linkprob.training.early_stopping import Validation
from linkprob.training.trainer import TrainerJob

INPUTS = torch.randn(40, 3, generator=torch.Generator().manual_seed(0))
TARGETS = INPUTS @ torch.tensor([[1.0], [-2.0], [3.0]])


def create_linear():
    module = nn.Linear(3, 1, bias=False)
    nn.init.zeros_(module.weight)
    return module


def compute_loss(module):
    return (module(INPUTS) - TARGETS).square().mean()


def create_job(module, **fields):
    defaults = {"compute_loss": lambda step: compute_loss(module), "step_count": 12, "report_interval": 1}
    return TrainerJob(stage="test", module=module, generator=torch.Generator(), **defaults | fields)


def run_job(job, **settings):
    events = []
    lp.Trainer(**settings).fit(job, events.append)
    return events


@pytest.mark.parametrize(
    ("name", "settings"),
    [("SGD", {"momentum": 0.9}), ("Adam", {}), ("RMSprop", {"alpha": 0.5}), ("Adagrad", {}), ("LBFGS", {})],
)
def test_any_optimizer_matches_a_plain_loop(name, settings):
    module = create_linear()
    run_job(create_job(module), optimizer=name, optimizer_settings=settings, scheduler="constant", warmup_steps=0)
    expected = create_linear()
    optimizer = getattr(torch.optim, name)(expected.parameters(), lr=0.01, **settings)

    def run_backward():
        optimizer.zero_grad()
        loss = compute_loss(expected)
        loss.backward()
        return loss

    for _ in range(12):
        optimizer.step(run_backward)
    torch.testing.assert_close(module.weight, expected.weight)


@pytest.mark.parametrize(("interval", "halving_steps"), [("step", 2), ("epoch", 6)])
def test_torch_scheduler_steps_at_its_interval(interval, halving_steps):
    job = create_job(create_linear(), steps_per_epoch=3)
    settings = {"step_size": 2, "gamma": 0.5}
    events = run_job(job, scheduler="StepLR", scheduler_settings=settings, scheduler_interval=interval)
    expected = [0.01 * 0.5 ** (step // halving_steps) for step in range(12)]
    assert [event.metrics["learning_rate"] for event in events] == pytest.approx(expected)


def test_plateau_scheduler_follows_the_validation_metric():
    values = iter([0, 1, 2, 3, *[3] * 9])
    validation = Validation("score", lambda: torch.tensor(float(next(values))), higher_is_better=True)
    job = create_job(create_linear(), validation=validation)
    events = run_job(job, scheduler="ReduceLROnPlateau", scheduler_settings={"patience": 0})
    assert [event.metrics["learning_rate"] for event in events[:5]] == pytest.approx([0.01] * 4 + [0.001])


def test_cosine_schedule_warms_up_and_decays():
    events = run_job(create_job(create_linear(), step_count=100), warmup_steps=4)
    learning_rates = [event.metrics["learning_rate"] for event in events]
    assert learning_rates[0] == pytest.approx(0.0025)
    assert learning_rates[50] == pytest.approx(0.005)
    assert learning_rates[-1] < 1e-5


def test_early_stopping_restores_the_best_weights():
    module = create_linear()
    # The weights move toward (1, -2, 3), and pass this optimum on the way.
    validation = Validation("loss", lambda: (module.weight[0, 0].detach() - 0.055).abs())
    job = create_job(module, validation=validation, step_count=1000)
    result = lp.Trainer(scheduler="constant", warmup_steps=0, early_stopping_rounds=3).fit(job)
    assert result.step_count == result.best_step + 3 < 12
    assert float(validation.compute()) == result.best_value < 0.006


def test_gradients_are_clipped_and_their_norm_is_reported():
    module = create_linear()
    job = create_job(module, step_count=1)
    (event,) = run_job(job, optimizer="SGD", learning_rate=1, warmup_steps=0, max_gradient_norm=0.5)
    assert float(module.weight.detach().norm()) == pytest.approx(0.5)
    assert event.metrics["gradient_norm"] == pytest.approx(float((2 * INPUTS.T @ TARGETS / 40).norm()))


def test_divergence_is_a_clear_error():
    with pytest.raises(lp.LinkprobError, match=r"Linear diverged by step .* Lower the learning rate"):
        run_job(create_job(create_linear(), step_count=100), optimizer="SGD", learning_rate=1000)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": "Adma"}, "optimizer must be one of .*Adam"),
        ({"scheduler": "StepLR"}, "Cannot construct scheduler='StepLR'.*step_size"),
        ({"scheduler_settings": {"gamma": 1}}, "takes no scheduler_settings"),
        ({"learning_rate": 0}, "learning_rate must be"),
        ({"validation_fraction": 1}, "validation_fraction must be"),
    ],
)
def test_invalid_setting_is_named(settings, message):
    with pytest.raises(lp.LinkprobError, match=message):
        run_job(create_job(create_linear()), **settings)


@pytest.mark.parametrize(
    "settings", [{}, {"optimizer": "Adam", "scheduler": "MultiStepLR", "scheduler_settings": {"milestones": [3, 9]}}]
)
@pytest.mark.parametrize("name", ["set_encoder", "gcn"])
def test_resumed_fit_equals_an_uninterrupted_one(name, settings, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
    data = simulate.teams(400, 60) if name == "set_encoder" else simulate.latent_clusters(70).network
    model = lp.create(name, dim=8, trainer={"max_epochs": 6, **settings}, device="cpu")

    def interrupt(event):
        if event.step >= 25:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.fit(data, interrupt, tmp_path)
    events = []
    model.fit(data, events.append, tmp_path)
    assert events[0].step > 25
    torch.testing.assert_close(model.state_dict(), model.clone().fit(data).state_dict(), atol=0, rtol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["set_encoder", "gcn"])
def test_mixed_precision_trains_as_well(name):
    data = simulate.teams() if name == "set_encoder" else simulate.latent_clusters(500).network
    metric = "mrr" if name == "set_encoder" else "auc"
    models = [lp.create(name, trainer={"mixed_precision": is_mixed}, device="cuda") for is_mixed in (False, True)]
    full, mixed = (lp.evaluate(model, lp.split(data)).values[metric] for model in models)
    assert mixed != full
    assert mixed == pytest.approx(full, abs=0.03)
