"""Turning a corpus into two LoRA replicates and a card."""
