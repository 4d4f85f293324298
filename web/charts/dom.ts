// DOM helpers. Strings become text nodes, so a column's name is never parsed as markup.

export function createElement<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** Returns an element that the page is known to contain. */
export function getElement<Type extends HTMLElement = HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type;
}

/** The first cell of each row is its header. */
export function createDataTable(headings: string[], rows: string[][]): HTMLTableElement {
  const createRow = (cells: string[], headerCellCount: number): HTMLElement =>
    createElement(
      "tr",
      "",
      ...cells.map((cell, index) => createElement(index < headerCellCount ? "th" : "td", "", cell)),
    );
  const head = createElement("thead", "", createRow(headings, headings.length));
  const body = createElement("tbody", "", ...rows.map((cells) => createRow(cells, 1)));
  return createElement("table", "data-table", head, body);
}
