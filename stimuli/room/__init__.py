"""The room's geometry: scenes, object layout, visibility and movement. Nothing here loads OpenGL."""
