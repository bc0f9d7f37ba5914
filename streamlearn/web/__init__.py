"""The operator's web page: find a mail, see why, put it right."""
