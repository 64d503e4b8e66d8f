export { conversionBlockers, hookedCrds, unhookConversion } from '../../conversion/registration.ts';
export { applyPause, readRegistration, unregister } from './configurations.ts';
export { configurationName } from './names.ts';
export { registrationPermissions } from './permissions.ts';
export { probe } from './probe.ts';
