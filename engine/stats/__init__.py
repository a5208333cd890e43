"""Tested differences between populations.

`session` is the way in for a session, and `groups` for a comparison of real texts. Responses and
passages become samples, which `compare` tests in pairs, and `ranking` orders what is significant.

    session -> views
    session -> results -> grouping, questions -> responses -> counts, replicates
    groups  -> passages
"""
