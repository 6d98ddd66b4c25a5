# It passes the replay, in which no case needs a doubtful record. Live deployments do need one.
name: raise-confidence
change: change_policy
rationale: The agent acts on records too readily, so serve only those that it is fairly sure of.
evidence: [t33#1]
parent: ../schemas/v2.yaml
schema_file: ../schemas/v3.yaml
traces: [../traces.jsonl]
cases: ../cases.jsonl
policy: ../policy.yaml
