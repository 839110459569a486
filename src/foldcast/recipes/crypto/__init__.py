"""Short-horizon residual returns from a panel of OHLCV bars."""
