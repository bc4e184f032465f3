"""The pydantic models that define the protocol language."""
