# This one passes. The generator finds the same split.
name: split-project-note
change: split_slot
rationale: Conventions of one repository supersede those of another, and users keep correcting that.
evidence: [t06#2, t07#1, t14#1, t33#1]
parent: ../schemas/v1.yaml
schema_file: ../schemas/v2.yaml
transform_file: ../transforms/split.yaml
traces: [../traces.jsonl]
cases: ../cases.jsonl
policy: ../policy.yaml
