import skunsup

project = "skunsup"
release = skunsup.__version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
exclude_patterns = ["_build"]
default_role = "py:obj"
html_theme = "furo"
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator, object, dict"}
numpydoc_show_class_members = False
