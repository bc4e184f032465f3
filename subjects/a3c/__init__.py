"""The A3C agent of Hill et al. (2017).

`agent` is the subject. It combines `network` (with `attention`), `loss` and `optimiser`, and `saliency` inspects it.
`settings` is the protocol's model, and the only module that does not import torch.
"""
