"""The C++ splitter, which every target runs but GPU with static shapes."""
