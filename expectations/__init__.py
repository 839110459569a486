"""Great Expectations suites, one module for each recipe, and the gate that runs them."""
