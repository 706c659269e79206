import torch

from linkprob.prediction.stack.explanation import compute_shapley_values


def test_shapley_values_of_a_sum_with_one_interaction_are_exact():
    def compute_output(inputs):
        first, second, third, fourth, _ = inputs.unbind(-1)
        return 2 * first - second + third * fourth

    inputs = torch.randn(6, 5, generator=torch.Generator().manual_seed(0))
    values = compute_shapley_values(compute_output, inputs, torch.zeros(5), torch.tensor([1, 1, 0, 2, 3]))
    half_products = inputs[:, 2] * inputs[:, 3] / 2
    expected = [half_products, 2 * inputs[:, 0] - inputs[:, 1], half_products, torch.zeros(6)]
    torch.testing.assert_close(values, torch.stack(expected, 1))
