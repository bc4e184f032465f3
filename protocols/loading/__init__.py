"""From YAML text and overrides to a validated study with its conditions expanded."""
