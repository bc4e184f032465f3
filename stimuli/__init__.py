"""Everything that a subject is shown.

`catalogue` names the attribute values, `shapes` builds and reads meshes, `room` lays out scenes and moves the subject,
`rendering` draws them, and `spatial` holds the templates and phrases of the spatial tasks.
"""
