"""Removes what gateways add to mail, which would otherwise be learned as its mark."""
