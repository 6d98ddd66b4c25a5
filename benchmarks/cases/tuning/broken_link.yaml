# Model-written cases. benchmarks/planted.py describes the format.

- id: broken_link-t01
  type: front matter
  language: en
  steps:
  - write:
      notes/cache.md: |
        ---
        related: "[[cache-invalidation]]"
        ---

        # Note
  expect:
  - {path: notes/cache.md, lines: [2]}

- id: broken_link-t02
  type: missing heading
  language: zh
  steps:
  - write:
      笔记/升级.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      笔记/发布.md: |
        # 索引

        见[回滚一节](升级.md#回滚)。
  expect:
  - {path: 笔记/发布.md, lines: [3]}

- id: broken_link-t03
  type: never written
  language: en
  steps:
  - write:
      user_role.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      MEMORY.md: |
        # Index

        - [Role](user_role.md) — data engineer
        - [Deploys](project_deploys.md) — how releases go out
  expect:
  - {path: MEMORY.md, lines: [4]}

- id: broken_link-t04
  type: never written
  language: en
  steps:
  - write:
      topics/queues.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      index.md: |
        # Index

        | Topic | File |
        |---|---|
        | Caching | [caching](topics/caching.md) |
  expect:
  - {path: index.md, lines: [5]}

- id: broken_link-t05
  type: never written
  language: en
  steps:
  - write:
      notes/db.md: |
        # Index

        Read [the guide](guides/upgrade.md "Upgrade guide") first.
  expect:
  - {path: notes/db.md, lines: [3]}

- id: broken_link-t06
  type: never written
  language: en
  steps:
  - write:
      notes/api.md: |
        # Index

        Details are under [retries](resilience.md#retries).
  expect:
  - {path: notes/api.md, lines: [3]}

- id: broken_link-t07
  type: never written
  language: zh
  steps:
  - write:
      计划.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      MEMORY.md: |
        # 索引

        - [会议纪要](%E4%BC%9A%E8%AE%AE.md)
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-t08
  type: plain index entry
  language: en
  steps:
  - write:
      user_role.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      MEMORY.md: |
        # Index

        - user_role.md — what the user does
        - feedback_style.md — how to answer
  expect:
  - {path: MEMORY.md, lines: [4]}

- id: broken_link-t09
  type: reference link
  language: zh
  steps:
  - write:
      笔记/运维.md: |
        # 索引

        请先阅读[值班手册][1]。

        [1]: 值班手册.md
  expect:
  - {path: 笔记/运维.md, lines: [3, 5]}

- id: broken_link-t10
  type: target deleted
  language: en
  steps:
  - write:
      ci_setup.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      MEMORY.md: |
        # Index

        - [Old CI setup](ci_setup.md) — Jenkins jobs
  - delete:
    - ci_setup.md
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-t11
  type: target deleted
  language: zh
  steps:
  - write:
      旅行.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      MEMORY.md: |
        # 索引

        - [旅行计划](旅行.md) — 五月去云南
  - delete:
    - 旅行.md
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-t12
  type: target deleted
  language: en
  steps:
  - write:
      reference/vendors.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      projects/app.md: |
        # Index

        See [vendors](../reference/vendors.md).
  - delete:
    - reference/vendors.md
  expect:
  - {path: projects/app.md, lines: [3]}

- id: broken_link-t13
  type: target renamed
  language: en
  steps:
  - write:
      notes/meeting-notes.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      notes/index.md: |
        # Index

        - [[meeting-notes]]
  - rename:
      notes/meeting-notes.md: notes/meetings.md
  expect:
  - {path: notes/index.md, lines: [3]}

- id: broken_link-t14
  type: target renamed
  language: zh
  steps:
  - write:
      项目/api.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      项目/索引.md: |
        # 索引

        1. [接口约定](api.md)
  - rename:
      项目/api.md: 项目/接口.md
  expect:
  - {path: 项目/索引.md, lines: [3]}

- id: broken_link-t15
  type: target renamed
  language: en
  steps:
  - write:
      db.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      MEMORY.md: |
        # Index

        - [Database tips](db.md) — slow queries
  - rename:
      db.md: database.md
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-t16
  type: wiki link
  language: en
  steps:
  - write:
      decisions/mfa.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      notes/auth.md: |
        # Index

        As agreed in [[decisions/sso|the SSO decision]].
  expect:
  - {path: notes/auth.md, lines: [3]}

- id: broken_link-t17
  type: wiki link
  language: en
  steps:
  - write:
      notes/tokens.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      notes/auth.md: |
        # Index

        Related: [[session-handling]]
  expect:
  - {path: notes/auth.md, lines: [3]}

- id: broken_link-t18
  type: wrong path
  language: en
  steps:
  - write:
      guides/style.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      notes/tools.md: |
        # Index

        The [style guide](/guides/styles.md) has the rest.
  expect:
  - {path: notes/tools.md, lines: [3]}

- id: broken_link-t19
  type: wrong path
  language: en
  steps:
  - write:
      decisions/004.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      projects/a/plan.md: |
        # Index

        Background: [decision 4](../decisions/004.md).
  expect:
  - {path: projects/a/plan.md, lines: [3]}

- id: broken_link-t20
  type: wrong path
  language: en
  steps:
  - write:
      deploy_checklist.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      MEMORY.md: |
        # Index

        - [Deploy checklist](deploy-checklist.md)
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-t21
  type: a link that works
  language: en
  steps:
  - write:
      reference/tokens.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      notes/auth.md: |
        # Index

        Related: [[tokens]] and [[tokens|the token notes]]
  expect: []

- id: broken_link-t22
  type: a link that works
  language: en
  steps:
  - write:
      trip plan.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      MEMORY.md: |
        # Index

        - [Trip](trip%20plan.md) and [again](<trip plan.md>)
  expect: []

- id: broken_link-t23
  type: a link that works
  language: en
  steps:
  - write:
      user_role.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      MEMORY.md: |
        # Index

        - [Role](user_role.md) — data engineer
  expect: []

- id: broken_link-t24
  type: in code
  language: en
  steps:
  - write:
      notes/shell.md: |
        # Index

        ```sh
        if [[ -f config ]]; then echo "[x](y.md)"; fi
        ```
  expect: []

- id: broken_link-t25
  type: no link
  language: zh
  steps:
  - write:
      笔记/仓库.md: |
        # 索引

        仓库根目录的 CONTRIBUTING.md 里有提交规范。
  expect: []

- id: broken_link-t26
  type: outside the store
  language: en
  steps:
  - write:
      notes/links.md: |
        # Index

        Read [the manual](https://docs.example.com/guide/intro.md) or [write](mailto:help@example.com).
  expect: []
