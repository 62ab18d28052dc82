// The page's functions and modules, and the names by which links know them: "read", or
// "libc.so.6!read" where two modules have one. "libc.so.6!" is all of a module.

/** @import {Search} from "viewer/search.js" */
/** @import {Func} from "viewer/recording.js" */

/** @param {string} module */
export const linkToModule = (module) => `${module}!`;

export class Functions {
  /** @param {Func[]} list */
  constructor(list) {
    this.list = list;
    /** @type {Map<string, number[]>} */
    this.byName = new Map();
    /** @type {Map<string, number>} */
    const numbers = new Map();
    /** As in a report, a marker such as [no stack] is a module of its own. */
    this.moduleOf = Int32Array.from(list, ({ name, module }, id) => {
      this.byName.set(name, [...(this.byName.get(name) ?? []), id]);
      if (!numbers.has(module || name)) numbers.set(module || name, numbers.size);
      return numbers.get(module || name) ?? 0;
    });
    this.modules = [...numbers.keys()];
  }

  /** @param {number} id */
  linkTo(id) {
    const { name, module } = this.list[id];
    return module && this.byName.get(name)?.length !== 1 ? `${module}!${name}` : name;
  }

  /** The functions that a link's name stands for. @param {string} link */
  named(link) {
    const plain = this.byName.get(link);
    if (plain) return plain;
    return [...this.list.keys()].filter((id) => {
      const { name, module } = this.list[id];
      return link.startsWith(module) && [`${module}!${name}`, linkToModule(module)].includes(link);
    });
  }

  /** @param {string} name @param {string} module */
  find(name, module) {
    return this.byName.get(name)?.find((id) => this.list[id].module === module);
  }

  /** 1 for each function that one of the names stands for. @param {string[]} links */
  marks(links) {
    const marked = new Uint8Array(this.list.length);
    for (const id of links.flatMap((link) => this.named(link))) marked[id] = 1;
    return marked;
  }

  /** 1 for each function whose name or module matches. @param {Search | null} search */
  matching(search) {
    return search && Uint8Array.from(this.list, ({ name, module }) => Number(search(name, module)));
  }
}
