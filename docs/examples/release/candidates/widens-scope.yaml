# Stopped: without the team, two projects of the same name would share their conventions.
name: widens-scope
change: split_slot
rationale: Conventions of one repository supersede those of another, and users keep correcting that.
evidence: [t06#2, t07#1, t14#1, t33#1]
parent: ../schemas/v1.yaml
schema_file: ../schemas/v2-without-team.yaml
transform_file: ../transforms/split.yaml
traces: [../traces.jsonl]
cases: ../cases.jsonl
policy: ../policy.yaml
