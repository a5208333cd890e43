"""The parts of the main screen. Text from users and models reaches them as `Text`, never markup."""
