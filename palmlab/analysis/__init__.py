"""A study's ROIs, galleries, identification, verdicts, evaluation and band study."""
