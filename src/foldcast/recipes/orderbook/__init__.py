"""The direction of the mid-price at several horizons, from snapshots of an order book."""
