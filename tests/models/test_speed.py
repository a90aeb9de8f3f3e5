import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from l2w_lib.models.speed import OneDNNLinear, with_quick_layers
from l2w_tools.models.head import PADDING, TOKENS_A_PASS, by_length


@given(st.lists(st.integers(0, 1500), max_size=40))
def test_each_row_is_in_one_pass_of_bounded_size(lengths):
    passes = list(by_length(lengths))
    assert sorted(row for rows in passes for row in rows) == list(range(len(lengths)))
    for rows in passes:
        assert lengths[rows[0]] == max(lengths[row] for row in rows)
        assert (len(rows) - 1) * lengths[rows[0]] <= TOKENS_A_PASS
        assert lengths[rows[0]] - min(lengths[row] for row in rows) <= PADDING


def test_rows_of_about_one_length_share_a_pass():
    assert list(by_length([10, 300, 12, 290, 11])) == [[1, 3], [2, 4, 0]]


@pytest.mark.parametrize(
    "processor", [{"cpu_name": "Intel Xeon", "avx512_f": True}, {"cpu_name": "AMD EPYC", "avx512_f": False}, {}]
)
def test_other_processors_keep_the_plain_layers(processor, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: processor, raising=False)
    assert type(with_quick_layers(torch.nn.Linear(256, 256))) is torch.nn.Linear


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(256,), (3, 256), (2, 5, 256), (0, 256)])
def test_a_quick_layer_gives_the_plain_outputs_and_gradients(shape, bias, monkeypatch):
    processor = {"cpu_name": "AMD EPYC", "avx512_f": True}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: processor, raising=False)
    torch.manual_seed(0)
    plain = torch.nn.Sequential(torch.nn.Linear(256, 300, bias), torch.nn.GELU(), torch.nn.Linear(300, 2))
    quick = with_quick_layers(copy.deepcopy(plain))
    assert [type(quick[0]), type(quick[2])] == [OneDNNLinear, torch.nn.Linear]
    states = torch.randn(*shape, 2)[..., 0].requires_grad_()  # not contiguous, as a first token's states are not

    def results(network):
        output = network(states)
        return output, *torch.autograd.grad(output.square().sum(), [states, *network.parameters()])

    torch.testing.assert_close(results(quick), results(plain), atol=1e-5, rtol=1e-4)


def test_a_quick_layer_works_in_16_bits_under_autocast():
    plain, quick = torch.nn.Linear(256, 256), OneDNNLinear(256, 256)
    quick.load_state_dict(plain.state_dict())
    states = torch.ones(3, 256)
    with torch.autocast("cpu", torch.bfloat16):
        assert quick(states).dtype == torch.bfloat16
        assert torch.equal(quick(states), plain(states))
