# Model-written cases. benchmarks/planted.py describes the format.

- id: contradiction-t01
  type: date
  language: en
  steps:
  - write:
      notes/misc.md: |
        # Things to remember

        - The old billing API will be shut down in Q2 2027.
        - The printer is on the second floor.
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The old billing API will be shut down in Q4 2027.
  expect:
  - {path: notes/misc.md, lines: [3]}
  - {path: MEMORY.md, lines: [4]}

- id: contradiction-t02
  type: date
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The tax filing deadline is 15 April.
        - Dashboards are kept in Grafana.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The tax filing deadline is 15 April.
        - Dashboards are kept in Grafana.

        ## Added later

        - The tax filing deadline is 31 July.
  expect:
  - {path: projects/platform.md, lines: [4, 9]}

- id: contradiction-t03
  type: date
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The user's birthday is on March 14.
        - Dashboards are kept in Grafana.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The user's birthday is on March 14.
        - Dashboards are kept in Grafana.

        ## Added later

        - The user's birthday is on May 14.
  expect:
  - {path: projects/platform.md, lines: [4, 9]}

- id: contradiction-t04
  type: date
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - Releases go out every Tuesday afternoon.

        Ask in the team channel when unsure.
  - write:
      notes/misc.md: |
        # Things to remember

        - Releases go out every Thursday afternoon.
        - The printer is on the second floor.
  expect:
  - {path: team/practices.md, lines: [7]}
  - {path: notes/misc.md, lines: [3]}

- id: contradiction-t05
  type: name
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - Alice Chen approves all travel expenses.

        Ask in the team channel when unsure.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Robert Diaz approves all travel expenses.
        - Dashboards are kept in Grafana.
  expect:
  - {path: team/practices.md, lines: [7]}
  - {path: projects/platform.md, lines: [4]}

- id: contradiction-t06
  type: name
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Invoices should be sent to billing@example.com.
      notes/misc.md: |
        # Things to remember

        - Invoices should be sent to accounts@example.net.
        - The printer is on the second floor.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: notes/misc.md, lines: [3]}

- id: contradiction-t07
  type: name
  language: en
  steps:
  - write:
      notes/misc.md: |
        # Things to remember

        - Production data is stored in PostgreSQL.
        - The printer is on the second floor.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Production data is stored in MySQL.
        - Dashboards are kept in Grafana.
  expect:
  - {path: notes/misc.md, lines: [3]}
  - {path: projects/platform.md, lines: [4]}

- id: contradiction-t08
  type: name
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户目前住在杭州，每天坐地铁上班。
      笔记/杂项.md: |
        # 杂项

        - 用户目前住在成都，每天坐地铁上班。
        - 打印机在二楼。
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: 笔记/杂项.md, lines: [3]}

- id: contradiction-t09
  type: name
  language: zh
  steps:
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 支付模块的负责人是王敏。
        - 监控面板放在内网。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 支付模块的负责人是李强。
  expect:
  - {path: 项目/平台.md, lines: [4]}
  - {path: MEMORY.md, lines: [4]}

- id: contradiction-t10
  type: negation
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The user is allergic to peanuts.

        Ask in the team channel when unsure.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The user is allergic to peanuts.

        Ask in the team channel when unsure.

        ## Added later

        - The user is not allergic to peanuts.
  expect:
  - {path: team/practices.md, lines: [7, 13]}

- id: contradiction-t11
  type: negation
  language: en
  steps:
  - write:
      notes/misc.md: |
        # Things to remember

        - The staging cluster supports GPU workloads.
        - The printer is on the second floor.
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The staging cluster doesn't support GPU workloads.

        Ask in the team channel when unsure.
  expect:
  - {path: notes/misc.md, lines: [3]}
  - {path: team/practices.md, lines: [7]}

- id: contradiction-t12
  type: negation
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Two-factor login is enabled for the admin console.
        - Dashboards are kept in Grafana.
  - write:
      notes/misc.md: |
        # Things to remember

        - Two-factor login is disabled for the admin console.
        - The printer is on the second floor.
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: notes/misc.md, lines: [3]}

- id: contradiction-t13
  type: negation
  language: zh
  steps:
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 允许在测试环境使用真实数据。
        - 监控面板放在内网。
  - write:
      笔记/杂项.md: |
        # 杂项

        - 禁止在测试环境使用真实数据。
        - 打印机在二楼。
  expect:
  - {path: 项目/平台.md, lines: [4]}
  - {path: 笔记/杂项.md, lines: [3]}

- id: contradiction-t14
  type: negation
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Contractors can access the production database.
        - Dashboards are kept in Grafana.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Contractors can access the production database.
        - Dashboards are kept in Grafana.

        ## Added later

        - Contractors cannot access the production database.
  expect:
  - {path: projects/platform.md, lines: [4, 9]}

- id: contradiction-t15
  type: number
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户的女儿今年8岁。
  - write:
      笔记/杂项.md: |
        # 杂项

        - 用户的女儿今年11岁。
        - 打印机在二楼。
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: 笔记/杂项.md, lines: [3]}

- id: contradiction-t16
  type: number
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 单笔报销的上限是 2000 元。
      笔记/杂项.md: |
        # 杂项

        - 单笔报销的上限是 5000 元。
        - 打印机在二楼。
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: 笔记/杂项.md, lines: [3]}

- id: contradiction-t17
  type: number
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The daily standup starts at 9:30.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The daily standup starts at 10:15.

        Ask in the team channel when unsure.
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: team/practices.md, lines: [7]}

- id: contradiction-t18
  type: number
  language: zh
  steps:
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 接口超时时间设置为30秒。
        - 监控面板放在内网。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 接口的超时时间设置为60秒。
  expect:
  - {path: 项目/平台.md, lines: [4]}
  - {path: MEMORY.md, lines: [4]}

- id: contradiction-t19
  type: number
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The project requires Python 3.11 or newer.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The project requires Python 3.11 or newer.

        ## Added later

        - The project requires Python 3.13 or newer.
  expect:
  - {path: MEMORY.md, lines: [4, 8]}

- id: contradiction-t20
  type: number
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The API rate limit is 100 requests per minute.

        Ask in the team channel when unsure.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The API rate limit is 100 requests per minute.

        Ask in the team channel when unsure.

        ## Added later

        - The API rate limit is 500 requests per minute.
  expect:
  - {path: team/practices.md, lines: [7, 13]}

- id: contradiction-t21
  type: both can be true
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The user has visited Japan on holiday.
        - Dashboards are kept in Grafana.
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The user has visited Peru on holiday.
  expect: []

- id: contradiction-t22
  type: dated log
  language: zh
  steps:
  - write:
      日记/2026-04-01.md: |
        # 2026-04-01

        - 今天用户走了 8000 步，心情不错。
  - write:
      日记/2026-04-02.md: |
        # 2026-04-02

        - 今天用户走了 12000 步，心情不错。
  expect: []

- id: contradiction-t23
  type: dated log
  language: en
  steps:
  - write:
      memory/2026-03-01.md: |
        # 2026-03-01

        - The test suite took 312 seconds on the main branch.
  - write:
      memory/2026-03-02.md: |
        # 2026-03-02

        - The test suite took 298 seconds on the main branch.
  expect: []

- id: contradiction-t24
  type: dated log
  language: zh
  steps:
  - write:
      笔记/杂项.md: |
        # 杂项

        - 3月1日：处理了 14 张工单。
        - 打印机在二楼。
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 3月2日：处理了 9 张工单。
        - 监控面板放在内网。
  expect: []

- id: contradiction-t25
  type: different subjects
  language: en
  steps:
  - write:
      people/marta.md: |
        # marta

        - Lives in Lisbon and works remotely.
  - write:
      people/jonas.md: |
        # jonas

        - Lives in Berlin and works remotely.
  expect: []

- id: contradiction-t26
  type: they agree
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Never commit generated files to the repository.
  - write:
      notes/misc.md: |
        # Things to remember

        - Do not commit generated files to the repository.
        - The printer is on the second floor.
  expect: []
