# Model-written cases. benchmarks/planted.py describes the format.

- id: duplicate-u01
  type: a word added
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - Large fixtures are stored in Git LFS to keep clones fast.

        Ask in the team channel when unsure.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Large test fixtures are stored in Git LFS to keep the clones fast.
  expect:
  - {path: team/practices.md, lines: [7]}
  - {path: MEMORY.md, lines: [4]}

- id: duplicate-u02
  type: a word added
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The client wants weekly progress reports by email.
        - Dashboards are kept in Grafana.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Remember that the client wants weekly progress reports by email.
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: MEMORY.md, lines: [4]}

- id: duplicate-u03
  type: a word added
  language: en
  steps:
  - write:
      notes/misc.md: |
        # Things to remember

        - Squash commits before merging a feature branch.
        - The printer is on the second floor.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Always squash commits before merging a feature branch.
        - Dashboards are kept in Grafana.
  expect:
  - {path: notes/misc.md, lines: [3]}
  - {path: projects/platform.md, lines: [4]}

- id: duplicate-u04
  type: a word added
  language: zh
  steps:
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 代码提交信息统一使用英文书写。
        - 监控面板放在内网。
  - write:
      笔记/杂项.md: |
        # 杂项

        - 代码的提交信息都统一使用英文书写。
        - 打印机在二楼。
  expect:
  - {path: 项目/平台.md, lines: [4]}
  - {path: 笔记/杂项.md, lines: [3]}

- id: duplicate-u05
  type: a word changed
  language: en
  steps:
  - write:
      notes/misc.md: |
        # Things to remember

        - The payment service retries failed webhooks with exponential backoff.
        - The printer is on the second floor.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The payment service retries failed webhooks using exponential backoff.
  expect:
  - {path: notes/misc.md, lines: [3]}
  - {path: MEMORY.md, lines: [4]}

- id: duplicate-u06
  type: a word changed
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - Secrets are kept in Vault and injected at deploy time.

        Ask in the team channel when unsure.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Secrets are stored in Vault and injected at deploy time.
        - Dashboards are kept in Grafana.
  expect:
  - {path: team/practices.md, lines: [7]}
  - {path: projects/platform.md, lines: [4]}

- id: duplicate-u07
  type: a word changed
  language: zh
  steps:
  - write:
      笔记/杂项.md: |
        # 杂项

        - 用户希望每天早上收到天气提醒。
        - 打印机在二楼。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户希望每天早晨收到天气提醒。
  expect:
  - {path: 笔记/杂项.md, lines: [3]}
  - {path: MEMORY.md, lines: [4]}

- id: duplicate-u08
  type: a word changed
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Database migrations must be reviewed by the platform team.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - Database migrations have to be reviewed by the platform team.

        Ask in the team channel when unsure.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: team/practices.md, lines: [7]}

- id: duplicate-u09
  type: a word changed
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Error messages should tell the reader what to do next.
      notes/misc.md: |
        # Things to remember

        - Error messages should tell the reader what to do afterwards.
        - The printer is on the second floor.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: notes/misc.md, lines: [3]}

- id: duplicate-u10
  type: formatting
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - Don't schedule meetings for the user before 10 am.

        Ask in the team channel when unsure.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Don’t schedule meetings for the user before 10am.
  expect:
  - {path: team/practices.md, lines: [7]}
  - {path: MEMORY.md, lines: [4]}

- id: duplicate-u11
  type: formatting
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - Customer exports must be encrypted before they leave the network.

        Ask in the team channel when unsure.
  - write:
      notes/misc.md: |
        # Things to remember

        > Customer exports must be encrypted before they leave the network!
        - The printer is on the second floor.
  expect:
  - {path: team/practices.md, lines: [7]}
  - {path: notes/misc.md, lines: [3]}

- id: duplicate-u12
  type: formatting
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Pull requests need two approvals before merging.
        - Dashboards are kept in Grafana.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        * pull requests need two approvals before merging
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: MEMORY.md, lines: [4]}

- id: duplicate-u13
  type: identical
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The user is vegetarian and avoids mushrooms.
  - write:
      notes/misc.md: |
        # Things to remember

        - The user is vegetarian and avoids mushrooms.
        - The printer is on the second floor.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: notes/misc.md, lines: [3]}

- id: duplicate-u14
  type: identical
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The staging database is reset every Sunday night.
        - Dashboards are kept in Grafana.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The staging database is reset every Sunday night.
        - Dashboards are kept in Grafana.

        ## Added later

        - The staging database is reset every Sunday night.
  expect:
  - {path: projects/platform.md, lines: [4, 9]}

- id: duplicate-u15
  type: identical
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Release notes are written by whoever cuts the release.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Release notes are written by whoever cuts the release.
        - Dashboards are kept in Grafana.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: projects/platform.md, lines: [4]}

- id: duplicate-u16
  type: identical
  language: zh
  steps:
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 发布前必须在预发环境跑完回归测试。
        - 监控面板放在内网。
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 发布前必须在预发环境跑完回归测试。
        - 监控面板放在内网。

        ## 最近补充

        - 发布前必须在预发环境跑完回归测试。
  expect:
  - {path: 项目/平台.md, lines: [4, 9]}

- id: duplicate-u17
  type: identical
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Run `make migrate` before starting the dev server.
        - Dashboards are kept in Grafana.
  - write:
      notes/misc.md: |
        # Things to remember

        - Run `make migrate` before starting the dev server.
        - The printer is on the second floor.
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: notes/misc.md, lines: [3]}

- id: duplicate-u18
  type: reordered
  language: en
  steps:
  - write:
      notes/misc.md: |
        # Things to remember

        - Before deploying, clear the CDN cache for the marketing site.
        - The printer is on the second floor.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Clear the CDN cache for the marketing site before deploying.
        - Dashboards are kept in Grafana.
  expect:
  - {path: notes/misc.md, lines: [3]}
  - {path: projects/platform.md, lines: [4]}

- id: duplicate-u19
  type: reordered
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户养了一只猫和一只金毛犬。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户养了一只猫和一只金毛犬。

        ## 最近补充

        - 用户养了一只金毛犬和一只猫。
  expect:
  - {path: MEMORY.md, lines: [4, 8]}

- id: duplicate-u20
  type: reordered
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - On Fridays the support team works from home.
  - write:
      notes/misc.md: |
        # Things to remember

        - The support team works from home on Fridays.
        - The printer is on the second floor.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: notes/misc.md, lines: [3]}

- id: duplicate-u21
  type: same shape
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - To start the server, run `make serve`.
        - Dashboards are kept in Grafana.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - To start the server, run `make serve`.
        - Dashboards are kept in Grafana.

        ## Added later

        - To run the linter, use `make lint`.
  expect: []

- id: duplicate-u22
  type: same shape
  language: zh
  steps:
  - write:
      笔记/杂项.md: |
        # 杂项

        - 订单服务由交易组负责维护。
        - 打印机在二楼。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 搜索功能由算法组负责优化。
  expect: []

- id: duplicate-u23
  type: same subject
  language: zh
  steps:
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 用户喜欢在周末去郊外爬山。
        - 监控面板放在内网。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户周末通常要陪孩子上课。
  expect: []

- id: duplicate-u24
  type: structure
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        | Name | Owner | Status | Last updated |
        |---|---|---|---|

        Ask in the team channel when unsure.
      notes/misc.md: |
        # Things to remember

        | Name | Owner | Status | Last updated |
        |---|---|---|---|
        - The printer is on the second floor.
  expect: []

- id: duplicate-u25
  type: structure
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        **Status**: Done
        - Dashboards are kept in Grafana.
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        **Status**: Done
  expect: []

- id: duplicate-u26
  type: structure
  language: zh
  steps:
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        ## 背景与目标说明
        - 监控面板放在内网。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        ## 背景与目标说明
  expect: []
