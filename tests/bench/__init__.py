"""The relay, measured beside the broker's limit and other ways to do its job."""
