import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from l2w_lib.models.speed import TOKENS_A_PASS, OneDNNLinear, by_length, with_quick_layers


@given(st.lists(st.integers(0, 1500), max_size=40))
def test_each_row_is_in_one_pass_of_bounded_size(lengths):
    passes = list(by_length(lengths))
    assert sorted(row for rows in passes for row in rows) == list(range(len(lengths)))
    for rows in passes:
        assert lengths[rows[0]] == max(lengths[row] for row in rows)
        assert (len(rows) - 1) * lengths[rows[0]] <= TOKENS_A_PASS


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(256,), (3, 256), (2, 5, 256), (0, 256)])
def test_a_quick_layer_gives_the_plain_outputs_and_gradients(shape, bias, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    torch.manual_seed(0)
    plain = torch.nn.Sequential(torch.nn.Linear(256, 300, bias), torch.nn.GELU(), torch.nn.Linear(300, 2))
    quick = with_quick_layers(copy.deepcopy(plain))
    assert [type(quick[0]), type(quick[2])] == [OneDNNLinear, torch.nn.Linear]
    states = torch.randn(*shape, 2)[..., 0].requires_grad_()  # not contiguous, as a first token's states are not

    def results(network):
        output = network(states)
        return output, *torch.autograd.grad(output.square().sum(), [states, *network.parameters()])

    torch.testing.assert_close(results(quick), results(plain), atol=1e-5, rtol=1e-4)
