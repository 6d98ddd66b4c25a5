# Model-written cases. benchmarks/planted.py describes the format.

- id: broken_link-u01
  type: front matter
  language: en
  steps:
  - write:
      notes/queue.md: |
        ---
        name: queue
        see_also: notes/workers.md
        ---

        # Note
  expect:
  - {path: notes/queue.md, lines: [3]}

- id: broken_link-u02
  type: missing heading
  language: en
  steps:
  - write:
      notes/upgrade.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      notes/release.md: |
        # Index

        Follow [the rollback section](upgrade.md#rollback).
  expect:
  - {path: notes/release.md, lines: [3]}

- id: broken_link-u03
  type: never written
  language: en
  steps:
  - write:
      notes/errors.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      notes/api.md: |
        # Index

        See [the auth notes](./auth.md) for the token flow.
  expect:
  - {path: notes/api.md, lines: [3]}

- id: broken_link-u04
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

        - [Testing preferences](feedback_testing.md) — no mocks for the database
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-u05
  type: never written
  language: zh
  steps:
  - write:
      用户/作息.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      MEMORY.md: |
        # 索引

        - [饮食偏好](用户/饮食.md) — 不吃香菜
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-u06
  type: never written
  language: zh
  steps:
  - write:
      项目/概览.md: |
        # 索引

        部署步骤见[部署文档](deploy.md)。
  expect:
  - {path: 项目/概览.md, lines: [3]}

- id: broken_link-u07
  type: plain index entry
  language: zh
  steps:
  - write:
      作息.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      MEMORY.md: |
        # 索引

        - 作息.md：起床和睡觉时间
        - 偏好.md：用户的喜好
  expect:
  - {path: MEMORY.md, lines: [4]}

- id: broken_link-u08
  type: plain index entry
  language: en
  steps:
  - write:
      patterns.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      MEMORY.md: |
        # Index

        - `patterns.md`: recurring code patterns
        - `debugging.md`: debugging notes
  expect:
  - {path: MEMORY.md, lines: [4]}

- id: broken_link-u09
  type: reference link
  language: en
  steps:
  - write:
      notes/infra.md: |
        # Index

        The [network plan][net] explains the subnets.

        [net]: network-plan.md
  expect:
  - {path: notes/infra.md, lines: [3, 5]}

- id: broken_link-u10
  type: target deleted
  language: en
  steps:
  - write:
      notes/ranking-decision.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      notes/search.md: |
        # Index

        This follows from [[ranking-decision]].
  - delete:
    - notes/ranking-decision.md
  expect:
  - {path: notes/search.md, lines: [3]}

- id: broken_link-u11
  type: target deleted
  language: zh
  steps:
  - write:
      笔记/书单.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      笔记/读书.md: |
        # 索引

        相关：[[书单]]
  - delete:
    - 笔记/书单.md
  expect:
  - {path: 笔记/读书.md, lines: [3]}

- id: broken_link-u12
  type: target deleted
  language: en
  steps:
  - write:
      people/jonas.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      people/index.md: |
        # Index

        - [Jonas](jonas.md), backend
  - delete:
    - people/jonas.md
  expect:
  - {path: people/index.md, lines: [3]}

- id: broken_link-u13
  type: target renamed
  language: en
  steps:
  - write:
      goals/q1.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      MEMORY.md: |
        # Index

        - [Q1 goals](goals/q1.md)
  - rename:
      goals/q1.md: archive/2026-q1.md
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-u14
  type: target renamed
  language: zh
  steps:
  - write:
      客户.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      MEMORY.md: |
        # 索引

        - [客户名单](客户.md)
  - rename:
      客户.md: 销售/客户名单.md
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-u15
  type: wiki link
  language: en
  steps:
  - write:
      notes/auth.md: |
        # Index

        See [[incident-review#Timeline]] for what happened.
  expect:
  - {path: notes/auth.md, lines: [3]}

- id: broken_link-u16
  type: wiki link
  language: zh
  steps:
  - write:
      笔记/运动.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      笔记/健康.md: |
        # 索引

        另见[[体检报告]]。
  expect:
  - {path: 笔记/健康.md, lines: [3]}

- id: broken_link-u17
  type: wiki link
  language: zh
  steps:
  - write:
      项目/进度.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      笔记/工作.md: |
        # 索引

        详情在[[项目/预算|预算表]]里。
  expect:
  - {path: 笔记/工作.md, lines: [3]}

- id: broken_link-u18
  type: wrong path
  language: zh
  steps:
  - write:
      流程/发布流程.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      MEMORY.md: |
        # 索引

        - [发布流程](流程/发布流成.md)
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-u19
  type: wrong path
  language: en
  steps:
  - write:
      team/oncall.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      MEMORY.md: |
        # Index

        - [On-call](ops/oncall.md) — who to page
  expect:
  - {path: MEMORY.md, lines: [3]}

- id: broken_link-u20
  type: wrong path
  language: zh
  steps:
  - write:
      人员/联系人.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      项目/订单.md: |
        # 索引

        参见[联系人](../团队/联系人.md)。
  expect:
  - {path: 项目/订单.md, lines: [3]}

- id: broken_link-u21
  type: a link that works
  language: en
  steps:
  - write:
      decisions/004.md: |
        # Notes

        ## Steps

        Back up first, then upgrade.
      projects/a/plan.md: |
        # Index

        See [decision 4](../../decisions/004.md#steps).
  expect: []

- id: broken_link-u22
  type: a link that works
  language: zh
  steps:
  - write:
      饮食.md: |
        # 说明

        ## 步骤

        先备份，再升级。
      MEMORY.md: |
        # 索引

        - [饮食](%E9%A5%AE%E9%A3%9F.md)、[[饮食]]
  expect: []

- id: broken_link-u23
  type: in code
  language: en
  steps:
  - write:
      notes/format.md: |
        # Index

        Index entries look like `- [Title](file.md)`.
  expect: []

- id: broken_link-u24
  type: no link
  language: zh
  steps:
  - write:
      笔记/数据.md: |
        # 索引

        - [x] 已完成（见上文），矩阵是 `[[1, 2], [3, 4]]`。
  expect: []

- id: broken_link-u25
  type: outside the store
  language: en
  steps:
  - write:
      notes/code.md: |
        # Index

        The handler is in [views.py](../../src/app/views.py).
  expect: []

- id: broken_link-u26
  type: written afterwards
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Index

        - [Deploys](deploys.md)
  - write:
      deploys.md: |
        # Notes

        Written a little later.
  expect: []
