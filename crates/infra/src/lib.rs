//! Programs, test clusters, git repositories and the ledger of what is running.
