# Checks within the scenarios of conformance.test.js that can't apply to Sluicegate. Any other failure fails the test.
server:
  # These call diagnostic tools that only the suite's own sample server has.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
  - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription
  # It has no prompts.
  - caching:sep-2549-prompts-list-caching-hints
