"""Any table of numbers, categories and dates, with a class or a value to predict."""
