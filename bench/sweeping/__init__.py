"""The sweep: small models of one operator each, over ordinary shapes and types."""
