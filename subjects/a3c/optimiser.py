"""Adam, Muon and TensorFlow's RMSProp, with statistics as plain tensors that can be saved, grown and shared."""

import math
import re
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim.adam import adam

from wuglab.subjects.a3c.settings import A3CSettings

_MOMENTUM = 0.9
_NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.775, 2.0315  # Jordan et al. (2024)
_NEWTON_SCHULZ_STEPS = 5
_MUON_PARAMETER_PATTERN = re.compile(r"(vision|gates|filters|mixing_layer|core)\..*weight")


def orthogonalise_matrix(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring the singular values of a wide `matrix` near 1 by Muon's Newton-Schulz iteration, computed in `dtype`."""
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix.to(dtype)
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix


def _view_as_wide_matrix(weight: Tensor) -> Tensor:
    """View a channels-last `weight` as a matrix with no more rows than columns, which has the smaller Gram matrix."""
    matrix = weight.movedim(1, -1).view(len(weight), -1)
    return matrix.T if len(matrix) > matrix.shape[1] else matrix


class Optimiser:
    """Updates `parameters` by the rule that `settings.optimiser` names.

    Attributes:
        statistics: Tensors by statistic and parameter name. The statistics have their checkpoint names: `mean`,
            `square` and `updates` are torch's `exp_avg`, `exp_avg_sq` and `step`.
    """

    def __init__(self, parameters: Mapping[str, Tensor], settings: A3CSettings) -> None:
        self.parameters = dict(parameters)
        self.settings = settings
        self._initial_values = {"square": 1.0} if settings.optimiser == "rmsprop" else {"mean": 0.0, "square": 0.0}
        self.statistics = {
            statistic: {name: torch.full_like(parameter, initial_value) for name, parameter in parameters.items()}
            for statistic, initial_value in self._initial_values.items()
        }
        if settings.optimiser != "rmsprop":
            self.statistics["updates"] = {name: parameter.new_zeros(()) for name, parameter in parameters.items()}

    def append_parameter_rows(self, name: str, rows: Tensor) -> None:
        """Append `rows` to the parameter `name`, and initial values to its statistics."""
        parameter = self.parameters[name]
        parameter.data = torch.cat([parameter.data, rows])
        for statistic, initial_value in self._initial_values.items():
            tensors = self.statistics[statistic]
            tensors[name] = torch.cat([tensors[name], torch.full_like(rows, initial_value)])

    @torch.no_grad()
    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Backpropagate the scalar `loss`, clip the gradient's norm and update the parameters in place."""
        gradients = self._compute_clipped_gradients(loss)
        if self.settings.optimiser == "rmsprop":
            self._apply_rmsprop(gradients, learning_rate)
            return
        if self.settings.optimiser == "muon":
            muon_names = [name for name in gradients if _MUON_PARAMETER_PATTERN.match(name)]
            self._apply_muon({name: gradients.pop(name) for name in muon_names}, learning_rate)
        self._apply_adam(gradients, learning_rate)

    def _compute_clipped_gradients(self, loss: Tensor) -> dict[str, Tensor]:
        parameters = list(self.parameters.values())
        # The fused update ignores strides, so each gradient needs the memory layout of its parameter.
        gradients = [
            gradient if gradient.stride() == parameter.stride() else torch.empty_like(parameter).copy_(gradient)
            for gradient, parameter in zip(torch.autograd.grad(loss, parameters), parameters)
        ]
        norm = float(torch.nn.utils.get_total_norm(gradients, foreach=True))
        if not math.isfinite(norm):
            raise FloatingPointError("the agent diverged: its gradient is not finite. Lower learning_rate")
        max_norm = self.settings.gradient_clip
        if norm > max_norm:
            for gradient in gradients:
                gradient.mul_(max_norm / norm)
        return dict(zip(self.parameters, gradients))

    def _apply_rmsprop(self, gradients: dict[str, Tensor], learning_rate: float) -> None:
        epsilon = self.settings.epsilon or 0.1
        for name, gradient in gradients.items():
            mean_square = self.statistics["square"][name]
            mean_square.lerp_(gradient.square(), 1 - self.settings.decay)
            self.parameters[name].addcdiv_(gradient, (mean_square + epsilon).sqrt_(), value=-learning_rate)

    def _apply_adam(self, gradients: dict[str, Tensor], learning_rate: float) -> None:
        adam(
            params=[self.parameters[name] for name in gradients],
            grads=list(gradients.values()),
            exp_avgs=[self.statistics["mean"][name] for name in gradients],
            exp_avg_sqs=[self.statistics["square"][name] for name in gradients],
            max_exp_avg_sqs=[],
            state_steps=[self.statistics["updates"][name] for name in gradients],
            fused=True,
            amsgrad=False,
            beta1=_MOMENTUM,
            beta2=self.settings.decay,
            lr=learning_rate,
            weight_decay=0,
            eps=self.settings.epsilon or 1e-6,
            maximize=False,
        )

    def _apply_muon(self, gradients: dict[str, Tensor], learning_rate: float) -> None:
        dtype = torch.bfloat16 if self.settings.precision == "bf16" else torch.float32
        for name, gradient in gradients.items():
            momentum = self.statistics["mean"][name]
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            nesterov_update = _view_as_wide_matrix(gradient).lerp(_view_as_wide_matrix(momentum), _MOMENTUM)
            update = orthogonalise_matrix(nesterov_update, dtype)
            _view_as_wide_matrix(self.parameters[name]).add_(update, alpha=-learning_rate * self.settings.muon_boost)
