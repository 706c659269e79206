import pytest
import torch

from linkprob.ops.conjugate_gradients import solve_conjugate_gradients


@pytest.mark.parametrize("tolerance", [None, 1e-10])
@pytest.mark.parametrize("is_preconditioned", [False, True])
def test_solution_matches_a_direct_solver(is_preconditioned, tolerance):
    generator = torch.Generator().manual_seed(0)
    factor = torch.randn(8, 8, generator=generator, dtype=torch.float64)
    matrix = factor @ factor.T + torch.eye(8)
    right_hand_sides = torch.randn(8, 3, generator=generator, dtype=torch.float64)
    right_hand_sides[:, 2] = 0
    solution = solve_conjugate_gradients(
        matrix.matmul,
        right_hand_sides.clone(),
        compute_dot_products=lambda first, second: (first * second).sum(0),
        max_steps=30,
        preconditioner=1 / matrix.diagonal()[:, None] if is_preconditioned else None,
        tolerance=tolerance,
    )
    torch.testing.assert_close(solution, torch.linalg.solve(matrix, right_hand_sides))
