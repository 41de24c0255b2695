"""The project's settings. `schema` is cheap to import; `load` validates, and brings pydantic."""
