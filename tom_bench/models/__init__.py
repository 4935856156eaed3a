"""Networks whose weights are stacked over runs."""
