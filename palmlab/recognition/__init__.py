"""Arrays in, arrays out: ROI, quality, matchers, fusion, metrics and band search."""
