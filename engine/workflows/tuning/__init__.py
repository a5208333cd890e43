"""Turning a corpus into LoRA replicates and a card."""
