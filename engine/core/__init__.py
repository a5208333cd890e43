"""Plain records, requests, events and errors, which every other part builds on."""
