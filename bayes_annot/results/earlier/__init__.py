"""The default models as formats 1 and 2 had them, as far as their saved draws need it. Nothing here can be fitted."""
