# Model-written cases. benchmarks/planted.py describes the format.

- id: duplicate-t01
  type: a word added
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户喜欢在周末去郊外爬山。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户喜欢在周末去郊外爬山。

        ## 最近补充

        - 用户很喜欢在周末去郊外爬山。
  expect:
  - {path: MEMORY.md, lines: [4, 8]}

- id: duplicate-t02
  type: a word added
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The search index is rebuilt by the nightly cron job.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - Note: the search index is rebuilt by the nightly cron job.

        Ask in the team channel when unsure.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: team/practices.md, lines: [7]}

- id: duplicate-t03
  type: a word added
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The mobile app is released every second Tuesday.
        - Dashboards are kept in Grafana.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The mobile app is usually released every second Tuesday.

        Ask in the team channel when unsure.
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: team/practices.md, lines: [7]}

- id: duplicate-t04
  type: a word added
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - User prefers dark mode in all editors and terminals.
        - Dashboards are kept in Grafana.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The user prefers dark mode in all editors and terminals.
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: MEMORY.md, lines: [4]}

- id: duplicate-t05
  type: a word added
  language: zh
  steps:
  - write:
      笔记/杂项.md: |
        # 杂项

        - 线上故障要先回滚再排查原因。
        - 打印机在二楼。
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 注意：线上故障要先回滚，再排查原因。
        - 监控面板放在内网。
  expect:
  - {path: 笔记/杂项.md, lines: [3]}
  - {path: 项目/平台.md, lines: [4]}

- id: duplicate-t06
  type: a word changed
  language: zh
  steps:
  - write:
      笔记/杂项.md: |
        # 杂项

        - 数据库变更必须经过平台组的审核。
        - 打印机在二楼。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 数据库变更需要经过平台组的审核。
  expect:
  - {path: 笔记/杂项.md, lines: [3]}
  - {path: MEMORY.md, lines: [4]}

- id: duplicate-t07
  type: a word changed
  language: zh
  steps:
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 日志文件保存在对象存储里，方便以后查询。
        - 监控面板放在内网。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 日志文件存放在对象存储里，方便以后查询。
  expect:
  - {path: 项目/平台.md, lines: [4]}
  - {path: MEMORY.md, lines: [4]}

- id: duplicate-t08
  type: a word changed
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The colour palette is defined in the theme organisation file.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The color palette is defined in the theme organization file.

        Ask in the team channel when unsure.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: team/practices.md, lines: [7]}

- id: duplicate-t09
  type: a word changed
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The user prefers aisle seats on long flights.
  - write:
      notes/misc.md: |
        # Things to remember

        - The user prefers an aisle seat on long flights.
        - The printer is on the second floor.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: notes/misc.md, lines: [3]}

- id: duplicate-t10
  type: formatting
  language: zh
  steps:
  - write:
      笔记/杂项.md: |
        # 杂项

        - 接口文档放在内部 Wiki，由后端维护。
        - 打印机在二楼。
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        * **接口文档**放在内部wiki,由后端维护。
        - 监控面板放在内网。
  expect:
  - {path: 笔记/杂项.md, lines: [3]}
  - {path: 项目/平台.md, lines: [4]}

- id: duplicate-t11
  type: formatting
  language: zh
  steps:
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 报销单需要在每月25日之前提交给财务。
        - 监控面板放在内网。
  - write:
      笔记/杂项.md: |
        # 杂项

        1. 报销单需要在每月 25 日之前提交给财务
        - 打印机在二楼。
  expect:
  - {path: 项目/平台.md, lines: [4]}
  - {path: 笔记/杂项.md, lines: [3]}

- id: duplicate-t12
  type: formatting
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The design files live in the shared Figma workspace.
        - Dashboards are kept in Grafana.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        3. The design files live in the **shared Figma workspace**.

        Ask in the team channel when unsure.
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: team/practices.md, lines: [7]}

- id: duplicate-t13
  type: formatting
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Feature flags are managed in config/flags.yaml.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Feature flags are managed in config/flags.yaml.

        ## Added later

        Feature flags are managed in `config/flags.yaml`.
  expect:
  - {path: MEMORY.md, lines: [4, 8]}

- id: duplicate-t14
  type: identical
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        Integration tests need a running Redis on port 6380, or they hang without an error message.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        Integration tests need a running Redis on port 6380, or they hang without an error message.

        Ask in the team channel when unsure.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: team/practices.md, lines: [7]}

- id: duplicate-t15
  type: identical
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 测试环境的数据库每周日晚上重置。
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 测试环境的数据库每周日晚上重置。
        - 监控面板放在内网。
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: 项目/平台.md, lines: [4]}

- id: duplicate-t16
  type: identical
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Use pnpm, not npm, in the frontend repository.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Use pnpm, not npm, in the frontend repository.

        ## Added later

        - Use pnpm, not npm, in the frontend repository.
  expect:
  - {path: MEMORY.md, lines: [4, 8]}

- id: duplicate-t17
  type: identical
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户不吃香菜，也不喜欢太辣的菜。
      笔记/杂项.md: |
        # 杂项

        - 用户不吃香菜，也不喜欢太辣的菜。
        - 打印机在二楼。
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: 笔记/杂项.md, lines: [3]}

- id: duplicate-t18
  type: reordered
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The user speaks German, French and Italian at work.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - At work the user speaks German, French and Italian.
        - Dashboards are kept in Grafana.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: projects/platform.md, lines: [4]}

- id: duplicate-t19
  type: reordered
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 每周一上午，产品组开需求评审会。
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 产品组每周一上午开需求评审会。
        - 监控面板放在内网。
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: 项目/平台.md, lines: [4]}

- id: duplicate-t20
  type: reordered
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The linter and the type checker both run in the pre-commit hook.

        Ask in the team channel when unsure.
      notes/misc.md: |
        # Things to remember

        - The type checker and the linter both run in the pre-commit hook.
        - The printer is on the second floor.
  expect:
  - {path: team/practices.md, lines: [7]}
  - {path: notes/misc.md, lines: [3]}

- id: duplicate-t21
  type: dated log
  language: en
  steps:
  - write:
      memory/2026-03-01.md: |
        # 2026-03-01

        - Ran the nightly backup check; nothing unusual.
  - write:
      memory/2026-03-02.md: |
        # 2026-03-02

        - Ran the nightly backup check; nothing unusual.
  expect: []

- id: duplicate-t22
  type: same shape
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The frontend is tested with Playwright in CI.
        - Dashboards are kept in Grafana.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The frontend is tested with Playwright in CI.
        - Dashboards are kept in Grafana.

        ## Added later

        - The backend is deployed with Ansible by hand.
  expect: []

- id: duplicate-t23
  type: same subject
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The staging database is reset every Sunday night.

        Ask in the team channel when unsure.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The staging database has no real customer data.
  expect: []

- id: duplicate-t24
  type: same subject
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The user likes hiking in the mountains.
        - Dashboards are kept in Grafana.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The user's brother sells hiking equipment.
  expect: []

- id: duplicate-t25
  type: structure
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        ## Related decisions and open questions
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        ## Related decisions and open questions
        - Dashboards are kept in Grafana.
  expect: []

- id: duplicate-t26
  type: structure
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        ```python
        from collections import defaultdict, namedtuple
        ```
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        ```python
        from collections import defaultdict, namedtuple
        ```

        ## Added later

        ```python
        from collections import defaultdict, namedtuple
        ```
  expect: []
