"""The grounded language model of Ghanimifard and Dobnik (2017).

`subject` trains and queries `network`, which reads its batches as a `prefix_tree`.
`settings` is the protocol's model, and the only module that does not import torch.
"""
