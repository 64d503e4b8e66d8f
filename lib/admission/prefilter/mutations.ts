/**
 * Finds the objects that some code could change, so that a module's list counts as a constant only if none can. This is a
 * points-to analysis over the whole bundle: it follows references through variables, fields and calls, in no order, and
 * so also covers the code that the interpreter never reaches.
 */
import type {
  AnyNode,
  CallExpression,
  Function as FunctionNode,
  MemberExpression,
  NewExpression,
  Node,
  ObjectExpression,
  Pattern,
} from 'acorn';
import { fullAncestor } from 'acorn-walk';
import { namespaces } from './builtins/index.ts';
import { importOf, type Source } from './source.ts';

/** All the objects that one expression makes. The field `*` holds what is under a computed key, or in a list. */
class Site {
  readonly node: Node | undefined;
  readonly fields = new Map<string, Set<Site>>();

  constructor(node?: Node) {
    this.node = node;
  }
}

type Sites = Iterable<Site>;

const isFunction = (node: Node | undefined): node is FunctionNode & AnyNode => Boolean(node?.type.includes('Function'));

const words = (text: string): ReadonlySet<string> => new Set(text.split(' '));
const changingMethods = words(
  '* push pop shift unshift splice sort reverse fill copyWithin add set delete clear compile',
);
/** These give back an item or an argument, keep their arguments in the result, or wrap items in pairs. */
const givingMethods = words(
  '* at find findLast get pop shift reduce reduceRight then catch finally resolve freeze seal assign valueOf add set sort reverse fill copyWithin race any',
);
const keepingMethods = words(
  '* concat with toSpliced of reduce reduceRight resolve then catch finally freeze seal assign',
);
const nestingMethods = words('* entries set groupBy next allSettled Map');
const primitiveMethods = words(
  'includes has some every join indexOf findIndex startsWith endsWith test replace replaceAll stringify isArray hasOwn String Number Boolean isDeepStrictEqual',
);
const prototypes = [Array, Set, Map, String, Number, RegExp, Promise, Iterator].map(
  ({ prototype }) => prototype as object,
);
/** These only read what they are given, whatever they are called on. */
const isReadingMethod = (name: string): boolean =>
  /^(debug|info|warn|error|log)$/.test(name) ||
  (!name.startsWith('__') && prototypes.some((prototype) => name in prototype));

/** The built-in functions that `#callBuiltIn` describes, besides methods. Any other may do anything with its arguments. */
const describedFunctions = new Set([
  ...words('keys values entries fromEntries groupBy freeze seal assign hasOwn is hasOwnProperty from of isArray'),
  ...words('resolve all allSettled race any parse stringify Set Map RegExp String Number Boolean isDeepStrictEqual'),
  ...[Math, Number].flatMap((namespace) => Object.getOwnPropertyNames(namespace)),
]);

const keyOf = (key: AnyNode, computed: boolean): string => {
  if (!computed && key.type === 'Identifier') return key.name;
  return key.type === 'Literal' && typeof key.value === 'string' && !/^\d/.test(key.value) ? key.value : '*';
};

const calleeOf = ({ callee }: CallExpression | NewExpression): AnyNode =>
  callee.type === 'ChainExpression' ? callee.expression : callee;

/** The commonest nodes that neither are an object nor move one. */
const inertNodes = words(
  'BlockStatement ExpressionStatement IfStatement VariableDeclaration Property TemplateLiteral TemplateElement',
);

interface Call {
  node: CallExpression | NewExpression;
  method: MemberExpression | undefined;
  /** Of the method or the function. */
  name: string;
  callees: Site[];
  receivers: Site[];
  args: Site[][];
}

class Analysis {
  readonly changed = new Set<Site>();
  readonly #source: Source;
  /** For each expression, variable and function result, the objects that it can be. */
  readonly #sets = new Map<unknown, Set<Site>>();
  readonly #sites = new Map<Node, Map<string, Site>>();
  /** The members that are called where they are read. */
  readonly #called = new Set<Node>();
  /** Code that we cannot see may do anything to these. */
  readonly #escaped = new Set<Site>();
  readonly outside = new Site();
  readonly builtIns = new Site();
  readonly #api = new Site();
  /** A hook's context and all that is in it, none of which outlives the request. */
  readonly #request = new Site();
  #additions = 0;

  constructor(source: Source) {
    this.#source = source;
    for (const site of [this.outside, this.builtIns, this.#request]) this.#store([site], '*', [site]);
    const nodes: [AnyNode, FunctionNode | undefined][] = [];
    fullAncestor(source.program, (node, _, ancestors) => {
      if (node.type === 'CallExpression' || node.type === 'NewExpression') this.#called.add(calleeOf(node));
      if (inertNodes.has(node.type)) return;
      const isEnclosing = (ancestor: Node): boolean =>
        isFunction(ancestor) && (node.type === 'ReturnStatement' || ancestor.type !== 'ArrowFunctionExpression');
      const needsEnclosing = node.type === 'ReturnStatement' || node.type === 'ThisExpression';
      nodes.push([node, needsEnclosing ? (ancestors.findLast(isEnclosing) as FunctionNode) : undefined]);
    });
    for (let before = -1; before < this.#additions; ) {
      before = this.#additions;
      for (const [node, enclosing] of nodes) {
        const sites = this.#visit(node, enclosing);
        if (sites) this.#add(this.#of(node), sites);
      }
      for (const site of this.#escaped) this.#exposed(site);
    }
  }

  #of(key: unknown): Set<Site> {
    if (!this.#sets.has(key)) this.#sets.set(key, new Set());
    return this.#sets.get(key) as Set<Site>;
  }

  #add(set: Set<Site>, sites: Sites): void {
    const { size } = set;
    for (const site of sites) set.add(site);
    this.#additions += set.size - size;
  }

  #siteOf(node: Node, part = ''): Site {
    const parts = this.#sites.get(node) ?? new Map<string, Site>();
    // A part of a function, such as its arguments, is not itself one.
    if (!parts.has(part)) this.#sites.set(node, parts.set(part, new Site(part && isFunction(node) ? undefined : node)));
    return parts.get(part) as Site;
  }

  #load(sites: Sites, key = '*'): Site[] {
    if (key === '__proto__' || key === 'constructor') return [this.builtIns];
    const loaded = new Set<Site>();
    for (const site of sites) {
      // As in `globalThis.Array`.
      if (site === this.outside && namespaces.has(key)) loaded.add(this.builtIns);
      const { fields } = site;
      for (const stored of key === '*' ? fields.values() : [fields.get(key), fields.get('*')]) {
        for (const each of stored ?? []) loaded.add(each);
      }
    }
    return [...loaded];
  }

  #member(node: MemberExpression): Site[] {
    const [sites, key] = [this.#of(node.object), keyOf(node.property, node.computed)];
    return this.#called.has(node) ? this.#load(sites, key) : this.#read(sites, key);
  }

  /** A property that is used as a value. A built-in is known by its name, so under any other it is unseen code. */
  #read(sites: Sites, key: string): Site[] {
    const isFunctionOf = (site: Site): boolean =>
      site === this.builtIns
        ? key !== 'prototype' && key !== 'hasOwnProperty' && !primitiveMethods.has(key)
        : site !== this.#request && key !== '*' && changingMethods.has(key) && site.node?.type !== 'ObjectExpression';
    return [...this.#load(sites, key), ...([...sites].some(isFunctionOf) ? [this.outside] : [])];
  }

  /** What a loop, a spread or an array's method takes from them. */
  #items(sites: Sites): Site[] {
    return this.#load(sites, '0');
  }

  #nestedItems(sites: Sites): Site[] {
    const nested = new Set(this.#items(sites));
    for (const site of nested) for (const item of this.#items([site])) nested.add(item);
    return [...nested];
  }

  #store(sites: Sites, key: string, stored: Sites): void {
    for (const site of sites) {
      if (!site.fields.has(key)) site.fields.set(key, new Set());
      if (site === this.outside && site.fields.get('*')?.size) this.#add(this.#escaped, stored);
      else this.#add(site.fields.get(key) as Set<Site>, stored);
    }
  }

  #exposed(site: Site): void {
    if (site === this.builtIns) return;
    this.changed.add(site);
    this.#add(this.#escaped, this.#load([site]));
    this.#store([site], '*', [this.outside]);
    if (isFunction(site.node))
      this.#add(
        this.#escaped,
        this.#invoke(site, () => [this.outside], [this.outside]),
      );
  }

  #visit(node: AnyNode, enclosing: FunctionNode | undefined): Sites | undefined {
    const all = (...nodes: unknown[]): Site[] => nodes.flatMap((each) => [...this.#of(each)]);
    switch (node.type) {
      case 'Identifier':
        return this.#named(node);
      case 'ThisExpression':
        return enclosing ? this.#of(this.#siteOf(enclosing, 'this')) : [this.outside];
      case 'MemberExpression':
        return this.#member(node);
      case 'Literal':
        return node.regex && [this.#siteOf(node)];
      case 'ArrayExpression':
        this.#store([this.#siteOf(node)], '*', this.#arguments(node.elements).flat());
        return [this.#siteOf(node)];
      case 'ObjectExpression':
        return this.#object(node);
      case 'FunctionDeclaration':
      case 'FunctionExpression':
      case 'ArrowFunctionExpression':
        if (node.id) this.#assign(node.id, [this.#siteOf(node)]);
        if (node.expression) this.#add(this.#of(this.#siteOf(node, 'result')), all(node.body));
        return [this.#siteOf(node)];
      case 'CallExpression':
      case 'NewExpression':
        return this.#call(node);
      case 'AssignmentExpression':
        this.#assign(node.left, all(node.right));
        return all(node.left, node.right);
      case 'ConditionalExpression':
        return all(node.consequent, node.alternate);
      case 'LogicalExpression':
        return all(node.left, node.right);
      case 'SequenceExpression':
        return all(node.expressions.at(-1));
      case 'ChainExpression':
        return all(node.expression);
      case 'BinaryExpression':
        // `instanceof` passes its left side to the right side's Symbol.hasInstance.
        if (node.operator === 'instanceof' && all(node.right).some((site) => site !== this.builtIns))
          this.#add(this.#escaped, all(node.left));
        return undefined;
      case 'AwaitExpression':
        return all(node.argument);
      default:
        return this.#visitOther(node, enclosing, all);
    }
  }

  #visitOther(
    node: AnyNode,
    enclosing: FunctionNode | undefined,
    all: (...nodes: unknown[]) => Site[],
  ): Sites | undefined {
    const escapes = (...nodes: unknown[]): Sites => {
      this.#add(this.#escaped, all(...nodes));
      return [this.outside];
    };
    switch (node.type) {
      case 'VariableDeclarator':
        return this.#assign(node.id, all(node.init));
      case 'ForOfStatement':
      case 'ForInStatement': {
        const target =
          node.left.type === 'VariableDeclaration' ? (node.left.declarations[0]?.id as Pattern) : node.left;
        return this.#assign(target, node.type === 'ForOfStatement' ? this.#items(all(node.right)) : []);
      }
      case 'ReturnStatement':
        return void this.#add(this.#of(this.#siteOf(enclosing as Node, 'result')), all(node.argument));
      case 'UpdateExpression':
      case 'UnaryExpression': {
        const target = node.argument.type === 'ChainExpression' ? node.argument.expression : node.argument;
        return /\+\+|--|delete/.test(node.operator) ? this.#assign(target as Pattern, []) : undefined;
      }
      case 'CatchClause':
        return node.param ? this.#assign(node.param, [this.outside]) : undefined;
      case 'ThrowStatement':
      case 'YieldExpression':
        return escapes(node.argument);
      case 'TaggedTemplateExpression':
        return escapes(node.tag, ...node.quasi.expressions);
      case 'MethodDefinition':
      case 'PropertyDefinition':
        return escapes(node.value);
      case 'ClassDeclaration':
      case 'ClassExpression':
        if (node.id) this.#assign(node.id, [this.outside]);
        return escapes(node.superClass);
      case 'Super':
      case 'ImportExpression':
      case 'MetaProperty':
        return [this.outside];
      default:
        return undefined;
    }
  }

  #named(name: AnyNode & { type: 'Identifier' }): Sites {
    const binding = this.#source.bindingOf(name);
    if (name.name === 'eval' && !binding) this.changed.add(this.builtIns);
    if (!binding)
      return /^(undefined|NaN|Infinity)$/.test(name.name)
        ? []
        : [namespaces.has(name.name) ? this.builtIns : this.outside];
    if (name.name === 'arguments') return [this.#siteOf(binding.scope.block as Node, 'arguments')];
    const imported = importOf(binding);
    if (!imported) return this.#of(binding);
    if (imported.from === 'node:util' && imported.name === 'isDeepStrictEqual') return [this.builtIns];
    return [imported.from === 'podless' && imported.name !== 'cached' ? this.#api : this.outside];
  }

  #object(node: ObjectExpression): Sites {
    const site = this.#siteOf(node);
    for (const property of node.properties) {
      if (property.type === 'SpreadElement') {
        this.#copy(this.#of(property.argument), [site]);
        continue;
      }
      this.#store([site], keyOf(property.key, property.computed), this.#of(property.value));
      // A getter, an iterator, a thenable or a prototype gives access with no call or property being written.
      const isImplicit =
        /^(__proto__|then)$/.test(keyOf(property.key, property.computed)) ||
        (property.computed &&
          property.key.type === 'MemberExpression' &&
          keyOf(property.key.object, false) === 'Symbol');
      if (property.kind !== 'init' || isImplicit) this.#add(this.#escaped, [site]);
      for (const { node: method } of this.#of(property.value))
        if (isFunction(method)) this.#add(this.#of(this.#siteOf(method, 'this')), [site]);
    }
    return [site];
  }

  #copy(from: Sites, to: Sites): void {
    for (const { fields } of [...from]) for (const [key, stored] of [...fields]) this.#store(to, key, [...stored]);
  }

  #assign(target: Pattern, sites: Sites): undefined {
    switch (target.type) {
      case 'Identifier': {
        const binding = this.#source.bindingOf(target);
        if (!binding) this.changed.add(this.builtIns);
        return void this.#add(this.#of(binding), sites);
      }
      case 'MemberExpression':
        this.#change(target);
        return void this.#store(this.#of(target.object), keyOf(target.property, target.computed), sites);
      case 'AssignmentPattern':
        return this.#assign(target.left, [...sites, ...this.#of(target.right)]);
      case 'RestElement':
        this.#store([this.#siteOf(target)], '*', sites);
        return this.#assign(target.argument, [this.#siteOf(target)]);
      case 'ArrayPattern':
        for (const element of target.elements) if (element) this.#assign(element, this.#items(sites));
        return undefined;
      case 'ObjectPattern':
        for (const property of target.properties) {
          if (property.type === 'Property')
            this.#assign(property.value, this.#read(sites, keyOf(property.key, property.computed)));
          else {
            this.#copy(sites, [this.#siteOf(property)]);
            this.#assign(property.argument, [this.#siteOf(property)]);
          }
        }
        return undefined;
    }
  }

  /** A function that fills an object of its own is followed by the interpreter, so that does not count as a change. */
  #change({ object, property, computed }: MemberExpression): void {
    const binding = object.type === 'Identifier' ? this.#source.bindingOf(object) : undefined;
    const [definition] = binding?.defs ?? [];
    const scope = binding?.scope.variableScope;
    const isLocal =
      scope?.type === 'function' &&
      binding?.references.find(({ identifier }) => identifier === object)?.from.variableScope === scope;
    const own =
      isLocal && definition?.type === 'Variable' && definition.parent.kind === 'const'
        ? definition.node.init
        : undefined;
    const isNew = /^(Array|Object|New)Expression$/.test(own?.type ?? '');
    if (!isNew) this.#add(this.changed, this.#of(object));
    else
      this.#add(
        this.changed,
        [...this.#of(object)].filter(({ node }) => node !== own),
      );
    if (!binding && object.type === 'Identifier' && namespaces.has(keyOf(property, computed)))
      this.changed.add(this.builtIns);
  }

  #arguments(nodes: (AnyNode | null)[]): Site[][] {
    const each = nodes.map((node) =>
      node?.type === 'SpreadElement' ? this.#items(this.#of(node.argument)) : [...this.#of(node)],
    );
    // After a spread, any argument can be in any position.
    return nodes.some((node) => node?.type === 'SpreadElement')
      ? Array.from({ length: nodes.length + 8 }, () => each.flat())
      : each;
  }

  /** `argument` gives what may be passed at a position, or with none, at any. */
  #invoke(callee: Site, argument: (index?: number) => Sites, receivers: Sites): Sites {
    const node = callee.node as FunctionNode;
    for (const [index, parameter] of node.params.entries())
      this.#assign(parameter, argument(parameter.type === 'RestElement' ? undefined : index));
    this.#store([this.#siteOf(node, 'arguments')], '*', argument());
    this.#add(this.#of(this.#siteOf(node, 'this')), receivers);
    const result = this.#of(this.#siteOf(node, 'result'));
    return node.generator ? [this.outside, ...result] : result;
  }

  #call(node: CallExpression | NewExpression): Sites {
    const callee = calleeOf(node);
    const method = callee.type === 'MemberExpression' ? callee : undefined;
    const call: Call = {
      node,
      method,
      name: method ? keyOf(method.property, method.computed) : keyOf(callee, false),
      callees: [...this.#of(callee)],
      receivers: [...this.#of(method?.object)],
      args: this.#arguments(node.arguments),
    };
    const { name, callees, receivers, args } = call;
    const argument = (index?: number): Sites => (index === undefined ? args.flat() : (args[index] ?? []));
    const self = node.type === 'NewExpression' ? [this.outside] : receivers;
    const results = callees
      .filter((site) => isFunction(site.node))
      .flatMap((site) => [...this.#invoke(site, argument, self)]);
    if (callees.includes(this.#api)) results.push(this.#defineHook(node, args.flat()));
    if (method && changingMethods.has(name)) this.#change(method);
    const isKnown = callees.includes(this.builtIns) || callees.includes(this.#request);
    if (isKnown || (method && (isReadingMethod(name) || name === '*'))) results.push(...this.#callBuiltIn(call));
    return [...results, ...this.#callUnseen(call)];
  }

  /** Whether a call may run a built-in that `#callBuiltIn` does not describe. */
  #isUndescribed({ method, name, callees, receivers, args }: Call): boolean {
    // A replacer is given every value, at any depth.
    if (name === 'stringify' && args[1]?.some(({ node }) => isFunction(node))) return true;
    if (callees.includes(this.builtIns) && !describedFunctions.has(name))
      return !method || receivers.includes(this.builtIns);
    const hasBuiltInMethods = ({ node }: Site): boolean => /^(Array|Call|New)Expression$/.test(node?.type ?? '');
    return name !== '*' && !isReadingMethod(name) && receivers.some(hasBuiltInMethods);
  }

  /** All that a call is given escapes if it may run another package, a constructor, or a built-in that is not described. */
  #callUnseen(call: Call): Sites {
    const { node, method, name, callees, receivers, args } = call;
    if (method?.object.type === 'MemberExpression' && keyOf(method.object.property, false) === 'hasOwnProperty')
      return [];
    const isIndirect = method && /^(call|apply|bind)$/.test(name);
    const onlyReads = method && isReadingMethod(name) && !changingMethods.has(name);
    const isConstructor = node.type === 'NewExpression' && callees.some((site) => isFunction(site.node));
    const isForeign = !onlyReads && callees.includes(this.outside);
    if (!isIndirect && !isConstructor && !isForeign && !this.#isUndescribed(call)) return [];
    this.#add(this.#escaped, [...args.flat(), ...receivers, this.#siteOf(node)]);
    const isReflection =
      callees.includes(this.builtIns) &&
      /^(create|define|__define|[gs]etPrototypeOf|getOwnPropertyDescriptor)/.test(name);
    const [first] = node.arguments;
    const takesPrototype =
      !isIndirect && first?.type === 'MemberExpression' && keyOf(first.property, first.computed) === 'prototype';
    if ((isReflection || takesPrototype) && args[0]?.includes(this.builtIns)) this.changed.add(this.builtIns);
    return isReflection ? [this.outside, this.builtIns] : [this.outside];
  }

  /** podless changes nothing that it is given, and calls a hook with its context. */
  #defineHook(node: Node, args: Site[]): Site {
    for (const site of args) if (isFunction(site.node)) this.#invoke(site, () => [this.#request], [this.#siteOf(node)]);
    this.#store([this.#siteOf(node)], '*', args);
    return this.#siteOf(node);
  }

  /** A built-in passes items to its callbacks, and returns items or a new collection of them. */
  #callBuiltIn(call: Call): Sites {
    const { node, name, args } = call;
    const receivers = call.receivers.filter((site) => site !== this.builtIns);
    const data = args.flat().filter((site) => !isFunction(site.node) && site !== this.builtIns);
    const items = [
      ...this.#items(receivers),
      ...this.#load(data, /^(values|entries|\*)$/.test(name) ? '*' : '0'),
      ...(keepingMethods.has(name) ? data : []),
    ];
    const returned = this.#runCallbacks(call, items, data);
    if (changingMethods.has(name)) this.#store(receivers, '*', args.flat());
    if (name === 'assign') {
      this.#add(this.changed, args[0] ?? []);
      this.#copy(args.slice(1).flat(), args[0] ?? []);
    }
    if (primitiveMethods.has(name)) return [];
    const result = this.#siteOf(node);
    const flat = /flat|fromEntries|Map/.test(name) ? this.#nestedItems([...items, ...returned]) : [];
    this.#store([result], '*', [...items, ...returned, ...flat]);
    if (nestingMethods.has(name)) {
      const [pair, isSet] = [this.#siteOf(node, 'pair'), name === 'set'];
      this.#store([pair], '*', [...items, ...flat, ...(isSet ? data : [])]);
      this.#store(isSet ? receivers : [result], '*', [pair]);
    }
    return givingMethods.has(name) ? [result, ...items, ...returned, ...receivers] : [result];
  }

  /** Returns what the callbacks return. From the third on, a callback's parameters are the collection itself. */
  #runCallbacks({ node, name, receivers, args }: Call, items: Site[], thisArguments: Site[]): Set<Site> {
    const returned = this.#of(this.#siteOf(node, 'returned'));
    const given = [...items, ...(name.startsWith('reduce') ? returned : []), ...(name === 'then' ? receivers : [])];
    const argument = (index = 2): Sites => (index >= 2 ? [...given, ...receivers] : given);
    for (const site of args.flat())
      if (isFunction(site.node)) this.#add(returned, this.#invoke(site, argument, thisArguments));
    const takesCallback = /map|each|filter|find|some|every|reduce|from|then|sort/i.test(name);
    if (takesCallback && args.flat().includes(this.outside))
      this.#add(this.#escaped, [...given, ...receivers, ...thisArguments]);
    return returned;
  }
}

export interface Mutations {
  /** The expressions whose objects may be changed. */
  nodes: ReadonlySet<Node | undefined>;
  /** Whether something may change the language's own built-ins. */
  builtIns: boolean;
}

export function findMutations(source: Source): Mutations {
  const { changed, builtIns } = new Analysis(source);
  return { nodes: new Set([...changed].map(({ node }) => node)), builtIns: changed.has(builtIns) };
}
