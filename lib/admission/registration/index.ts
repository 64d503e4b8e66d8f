export { callThroughApiServer } from './canary.ts';
export { applyPause, type DesiredRegistration, readRegistration, register, unregister } from './configurations.ts';
export {
  type AdmissionRoute,
  admissionRoutes,
  type Configuration,
  configurationKinds,
  configurationName,
} from './names.ts';
export { registrationPermissions } from './permissions.ts';
export { probe } from './probe.ts';
