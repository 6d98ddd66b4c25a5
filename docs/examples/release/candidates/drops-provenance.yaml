# Stopped: the migrated conventions would no longer lead back to their traces.
name: drops-provenance
change: split_slot
rationale: Conventions of one repository supersede those of another, and users keep correcting that.
evidence: [t06#2, t07#1, t14#1, t33#1]
parent: ../schemas/v1.yaml
schema_file: ../schemas/v2.yaml
transform:
  rules:
    - {from: project_note, to: repo_convention, when: {about: repo_convention}, drop: [provenance]}
    - {from: project_note, to: task_episode, when: {about: task_episode}}
traces: [../traces.jsonl]
cases: ../cases.jsonl
policy: ../policy.yaml
