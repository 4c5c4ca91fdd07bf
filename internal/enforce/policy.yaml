# The variables with which a policy judges a write, in the order in which they build on each other.
# policy.go puts the member's own before them: kinds, facts, selectors, profiles, tables and messages.
# webhook/write.go does the same steps in Go, and a property test holds the two together.
# No expression may fail, since the write would then be admitted in silence.

- name: scale
  expression: request.?subResource.orValue("") == "scale"
- name: ns
  expression: request.?namespace.orValue("")
- name: subject
  expression: "(object == null ? oldObject : object).metadata"
- name: ref
  expression: variables.kinds[0].name + " " + variables.ns + "/" + variables.subject.?name.orValue("")
- name: oldLabels
  expression: oldObject.metadata.?labels.orValue({})
- name: newLabels
  expression: object.metadata.?labels.orValue({})

# The controller comes first, as in workload.Owner.
- name: owners
  expression: >-
    (variables.subject.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false) == true) + variables.subject.?ownerReferences.orValue([]))
    .map(o, (o.apiVersion.contains("/") ? o.apiVersion.split("/")[0] : "") + " " + o.kind + " " + variables.ns + "/" + o.name)

# A Scale has no labels, so the hub says which instances select its workload. With no word, all do.
- name: selectedBy
  expression: variables.facts.map(f, f[?"selected " + variables.ref].orValue("")).join()
- name: losesClaims
  expression: >-
    variables.kinds[0].deletesClaims || variables.scale && variables.facts.exists(f, "claims " + variables.ref in f)

# The instances of the namespace, and those of every namespace.
- name: instances
  expression: >-
    variables.facts.map(f, f[?"instances " + variables.ns].orValue("") + f[?"instances "].orValue("")).join()
    .split(";").filter(text, text != "").map(text, text.split(","))
    .map(i, {"id": dyn(i[0]), "name": dyn(i[1]), "operation": dyn(i[2]),
      "selector": dyn(variables.selectors[int(i[3])]), "profile": dyn(variables.profiles[int(i[4])])})

# Those that cover the kind, and whether the workload was and is in their scope. A started owner may create what it likes.
- name: scopes
  expression: >-
    variables.instances.filter(i, variables.kinds.exists(k, k.alias in i.profile))
    .filter(i, oldObject != null || size(variables.owners) == 0 || !variables.facts.exists(f, "started " + i.id + " " + variables.owners[0] in f))
    .map(i, {"instance": dyn(i), "kind": dyn(variables.kinds.filter(k, k.alias in i.profile)[0]),
      "was": dyn(oldObject != null && (variables.scale ? variables.selectedBy == "" || variables.selectedBy.contains("," + i.id + ",") :
        i.selector.all(t, t.wanted == (t.key in variables.oldLabels && (size(t.values) == 0 || variables.oldLabels[t.key] in t.values))))),
      "is": dyn(object != null && (variables.scale ? variables.selectedBy == "" || variables.selectedBy.contains("," + i.id + ",") :
        i.selector.all(t, t.wanted == (t.key in variables.newLabels && (size(t.values) == 0 || variables.newLabels[t.key] in t.values)))))})

# Out of scope counts as 0. But one write that wakes a workload and takes it out of scope is a waking.
- name: transitions
  expression: >-
    variables.scopes.filter(s, s.was || s.is).map(s, {"scope": dyn(s),
      "old": dyn(s.was ? s.kind.before : 0),
      "new": dyn(s.is || s.kind.before == 0 ? s.kind.after : 0),
      "special": dyn(variables.facts.map(f, f[?"special " + s.instance.id + " " + variables.ref].orValue("")).join())})

# The classes are those of intercept.Class.
- name: ruled
  expression: >-
    variables.transitions.map(t, {"transition": dyn(t),
      "table": dyn(variables.tables[t.special == "" ? int(t.scope.instance.profile[t.scope.kind.alias]) : int(t.special)]),
      "class": dyn(object == null ? (t.old == 0 ? "delete-stopped" : "delete") :
        t.old == t.new ? "same" :
        t.old == 0 ? (oldObject == null ? "create" : "wake") :
        t.new > t.old ? "grow" :
        t.new > 0 ? "shrink" :
        t.scope.kind.after == 0 && variables.losesClaims ? "stop-losing-claims" : "stop")})
    .filter(r, r.class in r.table)

# The rest words the first ruling.
- name: first
  expression: variables.ruled[0].transition
- name: state
  expression: >-
    variables.first.scope.kind.counts ? "with " + string(int(variables.first.old) + int(variables.first.new)) + " replicas" : "running"
- name: what
  expression: >-
    oldObject == null ? "creating " + variables.ref + " " + variables.state :
    object == null ? "deleting " + variables.ref :
    !variables.first.scope.was ? "relabelling " + variables.ref + " into scope " + variables.state :
    !variables.first.scope.is && variables.first.new == 0 ? "relabelling " + variables.ref + " out of scope " + variables.state :
    !variables.first.scope.kind.counts ? (variables.first.new > 0 ? "starting " : "stopping ") + variables.ref :
    "scaling " + variables.ref + " from " + string(variables.first.old) + " to " + string(variables.first.new)
- name: why
  expression: >-
    string(variables.messages[int(variables.ruled[0].table[variables.ruled[0].class])])
    .replace("<operation>", string(variables.first.scope.instance.operation))
    .replace("<instance>", string(variables.first.scope.instance.name)).replace("<less>", "<")
