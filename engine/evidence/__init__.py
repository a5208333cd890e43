"""What the corpora themselves say: their term statistics, their passages, and copies of them."""
