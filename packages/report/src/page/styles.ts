export const PAGE_STYLES: string = `
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --text: #1b2028; --muted: #626b78; --rule: #e2e5ea;
  --finished: #00694d; --interrupted: #8a5300; --failed: #b3261e }
@media (prefers-color-scheme: dark) {
  :root { --page: #101318; --card: #1a1e25; --text: #e9ecf1; --muted: #9aa4b2; --rule: #2e343e;
    --finished: #5fd4ac; --interrupted: #f2bd5c; --failed: #ff9288 }
}
* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--text); font: 0.9375rem/1.5 system-ui, sans-serif }
main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 1rem; max-width: 74rem; margin: 0 auto;
  padding: 2rem clamp(0.6rem, 3vw, 2rem) 3rem }
h1, h2, h3, p, dl, dd, pre { margin: 0 }
h1 { font-size: 1.75rem; line-height: 1.25; overflow-wrap: anywhere }
h2, h3 { font-size: 1rem; font-weight: 600 }
small, dt { color: var(--muted); font-size: 0.8125rem; font-weight: 400 }
code, pre { font: 0.8125rem/1.5 ui-monospace, Menlo, Consolas, monospace }
pre { margin-top: 0.75rem; white-space: pre-wrap; overflow-wrap: anywhere }
summary { cursor: pointer }
summary h2 { display: inline }
header { display: flex; flex-wrap: wrap; align-items: center; gap: 0.1rem 0.9rem }
header small { width: 100% }
.status { padding: 0.05rem 0.7rem; border: 1px solid; border-radius: 1rem; font-size: 0.8125rem; font-weight: 600;
  text-transform: capitalize }
.finished { color: var(--finished) }
.interrupted { color: var(--interrupted) }
.failed { color: var(--failed) }
.card, .notice { min-width: 0; padding: 1rem clamp(0.7rem, 2vw, 1.25rem); background: var(--card);
  border: 1px solid var(--rule); border-radius: 0.6rem; break-inside: avoid }
section.card { display: flex; flex-direction: column; gap: 0.7rem }
.notice { border-color: var(--interrupted); overflow-wrap: anywhere }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 22rem), 1fr)); gap: 1rem }
.columns:empty { display: none }
.thirds { display: flex; flex-wrap: wrap }
.thirds > * { flex: 1 1 17rem }
.losses { --plot-height: 17rem }
.headlines { display: grid; grid-template-columns: repeat(6, 1fr); gap: 1rem }
.headlines .card { min-width: auto; padding-block: 0.75rem }
.headlines dd { font-size: 1.3rem; font-weight: 600; line-height: 1.35; white-space: nowrap }
.headlines small { display: block }
.facts { display: grid; grid-template-columns: fit-content(40%) 1fr; align-items: baseline; gap: 0.45rem 1.25rem }
.facts > * { overflow-wrap: anywhere; font-size: 0.875rem }
.scroll { overflow: auto }
table { width: 100%; border-collapse: collapse; font-size: 0.875rem; font-variant-numeric: tabular-nums }
th, td { padding: 0.35rem 0 0.35rem 0.6rem; text-align: right; font-weight: 400; white-space: nowrap }
th:first-child { padding-left: 0; text-align: left }
thead th { color: var(--muted); font-size: 0.8125rem; white-space: normal; vertical-align: bottom }
tbody tr { border-top: 1px solid var(--rule) }
.parameters .scroll { max-height: 30rem; padding-right: 0.5rem }
.parameters thead th { position: sticky; top: 0; background: var(--card) }
.parameters tbody th { white-space: normal; overflow-wrap: anywhere }
@media (max-width: 68rem) { .headlines { grid-template-columns: repeat(3, 1fr) } }
@media (max-width: 34rem) {
  main, .columns, .headlines { gap: 0.6rem }
  .headlines { grid-template-columns: repeat(2, 1fr) }
  .losses { --plot-height: 14rem }
  table, thead th, th code { font-size: 0.75rem }
  th small { display: none }
  .parameters .sparkline { width: 1.75rem; margin-left: 0.3rem }
}
@media print { .parameters .scroll { max-height: none } }`;
