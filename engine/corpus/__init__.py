"""Reading a population's documents from files, cleaned."""
