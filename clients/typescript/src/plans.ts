import type { PlanRow, RowList } from "./protocol.js";

/** Reads a plan's pages, each after the last row of the one before. */
export async function allRows(pageAfter: (after?: number) => Promise<RowList>): Promise<PlanRow[]> {
  const rows: PlanRow[] = [];
  for (;;) {
    const page = await pageAfter(rows.at(-1)?.row);
    rows.push(...page.rows);
    if (!page.more) return rows;
  }
}
