"""The `pretrained` kind of subject: a frozen model from a hub, a local directory or a server."""
