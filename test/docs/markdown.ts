// The manual's pages, cut into sections at their headings.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "../cli/run.js";

export interface Section {
  /** "docs/guides/recipes.md#sign-up", with the anchor that GitHub makes. */
  id: string;
  page: string;
  prose: string;
  blocks: { language: string; code: string }[];
}

const FENCE_OR_HEADING = /^```(\w*)\n(.*?)^```$|^#+ ([^\n]*)/gms;

function sectionsOf(root: string, page: string): Section[] {
  const text = readFileSync(join(root, page), "utf8").replaceAll("\r\n", "\n");
  let section: Section = { id: page, page, prose: "", blocks: [] };
  const sections = [section];
  let end = 0;
  for (const { 0: whole, 1: language, 2: code, 3: heading, index } of text.matchAll(FENCE_OR_HEADING)) {
    section.prose += text.slice(end, index);
    end = index + whole.length;
    if (heading === undefined) {
      section.blocks.push({ language, code });
    } else {
      const anchor = heading
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, "")
        .replaceAll(" ", "-");
      section = { id: `${page}#${anchor}`, page, prose: "", blocks: [] };
      sections.push(section);
    }
  }
  section.prose += text.slice(end);
  return sections;
}

export const PAGES: string[] = [".", "docs", "docs/guides", "docs/reference", "docs/contributing"]
  .flatMap((folder) => readdirSync(join(ROOT, folder)).map((name) => join(folder, name)))
  .filter((path) => path.endsWith(".md"));

export const SECTIONS: Section[] = PAGES.flatMap((page) => sectionsOf(ROOT, page));

/** The relative links of these pages that lead to no file under `root`, or to no heading in one of the pages. */
export function deadLinks(root: string, pages: string[]): string[] {
  const sections = pages.flatMap((page) => sectionsOf(root, page));
  const ids = sections.map(({ id }) => id);
  return sections.flatMap(({ page, prose }) =>
    Array.from(prose.matchAll(/\]\((?!\w+:)([^)\s]+)\)/g), ([, link]) => link)
      .filter((link) => {
        const [path, anchor] = link.split("#");
        const target = path ? join(dirname(page), path) : page;
        return anchor ? !ids.includes(`${target}#${anchor}`) : !existsSync(join(root, target));
      })
      .map((link) => `${page}: ${link}`),
  );
}

export function codeOf({ blocks }: Section, ...languages: string[]): string[] {
  return blocks.filter(({ language }) => languages.includes(language)).map(({ code }) => code);
}
